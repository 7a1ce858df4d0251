/*
 * The runner's side of common/brake.h, and the kill line. This is the only code here that sends
 * signals. They go to the current process, so each caller passes that process's own hw_procs entry,
 * which proves that it belongs to a job.
 */
#pragma once

#include "common/brake.h"
#include "common/rss.h"
#include "runner/ledger.h"

/* The current process, which has just added step_bytes to its job. */
struct grower {
	struct hw_total *total;
	struct hw_job *job;
	struct hw_proc *proc;
	__s64 step_bytes;
	enum cause cause;
};

static __always_inline void brake_count_failure(struct hw_total *total, long err)
{
	if (err)
		__sync_fetch_and_add(&total->signals_failed, 1);
}

static __always_inline struct hw_brake brake_make_note(const struct grower *grower)
{
	const struct hw_proc *proc = grower->proc;
	const struct task_struct *current = bpf_get_current_task_btf();
	const struct mm_struct *mm = current->mm;

	return (struct hw_brake){ .slot = grower->job->slot,
				  .start_ticks = compat_start_ticks(current),
				  .rss_bytes = rss_resident_bytes(mm),
				  .anonymous_bytes =
					  compat_pages_bytes(COMPAT_PAGES(mm, MM_ANONPAGES)),
				  .unmapped_bytes = proc->shmem_bytes + proc->copied_bytes };
}

/*
 * RSS counts a shmem page once for each mapping of it. So the size that is reported with a kill has
 * no more shmem than the process has allocated.
 */
static __always_inline void brake_kill(const struct grower *grower, const struct hw_brake *now)
{
	__s64 certain_bytes = now->anonymous_bytes + grower->proc->shmem_bytes;

	brake_count_failure(grower->total, bpf_send_signal(SIGKILL));
	ledger_note_kill(grower->total, grower->job,
			 certain_bytes < now->rss_bytes ? certain_bytes : now->rss_bytes,
			 grower->cause);
}

/* Mapping shmem that already exists takes no memory, so that is left out. */
static __always_inline __s64 brake_grown_bytes(const struct hw_brake *first,
					       const struct hw_brake *now)
{
	__s64 anonymous_bytes = now->anonymous_bytes - first->anonymous_bytes;
	__s64 unmapped_bytes = now->unmapped_bytes - first->unmapped_bytes;

	return anonymous_bytes > unmapped_bytes ? anonymous_bytes : unmapped_bytes;
}

/* Returns false if the kernel has refused the signal. */
static __always_inline bool brake_suspend_job(const struct grower *grower, struct hw_brake *note)
{
	__u32 pid = grower->proc->pid;
	bool is_visible = !grower->proc->is_command || brake_suspension_is_visible();
	const struct hw_brake *stored;
	long err = brake_suspend();

	brake_count_failure(grower->total, err);
	if (err)
		return false;

	/* The current process is still alive, so its attempt cannot have ended unmarked. */
	if (is_visible)
		grower->job->disturbed = true;

	stored = bpf_map_lookup_elem(&hw_braked, &pid);
	if (stored && stored->suspended)
		return true;

	note->suspended = true;
	if (bpf_map_update_elem(&hw_braked, &pid, note, BPF_ANY))
		grower->job->unnoted = true;
	__sync_fetch_and_add(&grower->total->suspensions, 1);
	__sync_fetch_and_add(&grower->job->brakes, 1);
	ledger_alarm(grower->total, grower->job, grower->cause);
	return true;
}

/*
 * Has the thread parked or suspended, or kills its process if that has grown by the margin since.
 */
static __always_inline void brake_apply(const struct grower *grower)
{
	struct hw_total *total = grower->total;
	struct hw_job *job = grower->job;
	struct brake_growth growth = { .step_bytes = grower->step_bytes,
				       .margin_bytes = total->margin_bytes };
	struct hw_brake note = brake_make_note(grower);
	__u32 pid = grower->proc->pid;
	const struct hw_brake *first = bpf_map_lookup_elem(&hw_braked, &pid);
	enum brake_step step;

	/* A step's client belongs to the build tool's job, but its step must be able to end. */
	if (bpf_get_current_task_btf()->flags & PF_EXITING ||
	    bpf_map_lookup_elem(&hw_reapers, &pid))
		return;

	if (first) {
		growth.process_bytes = brake_grown_bytes(first, &note);
		if (growth.process_bytes > growth.margin_bytes && !job->never_kill) {
			brake_kill(grower, &note);
			return;
		}
		note = *first;
	} else {
		bpf_map_update_elem(&hw_braked, &pid, &note, BPF_NOEXIST);
		job->alarm_cause = grower->cause;
		__sync_fetch_and_add(&job->brakes, 1);
	}

	/*
	 * The parking thread wakes the event loop, so only a job that is never parked needs an
	 * alarm.
	 */
	if (job->never_park) {
		if (!first)
			ledger_alarm(total, job, grower->cause);
		return;
	}

	step = brake_choose(&total->late_bytes, &growth);
	if (step == BRAKE_SUSPEND && !job->wake_only && brake_suspend_job(grower, &note))
		return;
	if (step != BRAKE_WAIT && brake_request_park(total->namespace_level, job->slot, &growth))
		__sync_fetch_and_add(&total->alarms_dropped, 1);
}

/* Returns whether the grower needs brake_apply(). During a stop, it enforces the kill line. */
static __always_inline bool brake_check_lines(const struct grower *grower)
{
	const struct hw_job *job = grower->job;
	__s64 room_bytes = ledger_room_bytes(grower->total, job, grower->proc);

	ledger_report_if_large(grower->total, job, grower->proc);

	/* A job that is being stopped is not braked, because it must run to handle SIGTERM. */
	if (job->kill_bytes != HW_NO_LINE) {
		struct hw_brake now = brake_make_note(grower);

		if (job->usage_bytes > job->kill_bytes)
			brake_kill(grower, &now);
		return false;
	}
	if (job->paused || room_bytes < 0)
		return true;

	brake_raise_early_alarm(room_bytes, grower->step_bytes, &grower->total->early_alarm_ns);
	return false;
}
