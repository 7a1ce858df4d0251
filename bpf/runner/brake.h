/*
 * The brake and the kill line: the only code that sends signals. They go to the current process,
 * so the caller passes that process's own entry, which proves that it belongs to a job.
 */
#pragma once

#include "runner/ledger.h"

#define EEXIST 17

static __always_inline void brake_count_failure(struct hw_total *total, long err)
{
	if (err)
		__sync_fetch_and_add(&total->signals_failed, 1);
}

static __always_inline void brake_kill(struct hw_total *total, struct hw_job *job,
				       const struct hw_proc *self, __s64 rss_bytes,
				       enum cause cause)
{
	brake_count_failure(total, bpf_send_signal(SIGKILL));
	ledger_note_kill(total, job, self, rss_bytes, cause);
}

/*
 * Suspends the process, or kills it if it has grown by the margin since then.
 *
 * The signal goes before the note in hw_braked, and user space takes the note before it sends
 * SIGCONT. So a process that ends up suspended always has a note, or its job is marked as unnoted.
 */
static __always_inline void brake_apply(struct hw_total *total, struct hw_job *job,
					const struct hw_proc *self, __s64 rss_bytes,
					enum cause cause)
{
	struct hw_brake note = { .slot = self->slot,
				 .rss_bytes = rss_bytes,
				 .unmapped_bytes = self->shmem_bytes + self->copied_bytes };
	__u32 pid = self->pid;
	const struct hw_brake *first = bpf_map_lookup_elem(&hw_braked, &pid);
	int err;

	/* 6.1 books a thread's last faults as it exits, when it takes no more signals. */
	if (bpf_get_current_task_btf()->flags & PF_EXITING)
		return;

	if (first && (note.rss_bytes - first->rss_bytes > total->margin_bytes ||
		      note.unmapped_bytes - first->unmapped_bytes > total->margin_bytes)) {
		brake_kill(total, job, self, rss_bytes, cause);
		return;
	}

	/*
	 * To the thread, and at every step of growth. A process-wide SIGSTOP could sit behind a
	 * sibling's system call, and anyone's SIGCONT undoes an earlier one.
	 */
	if (!job->wake_only)
		brake_count_failure(total, bpf_send_signal_thread(SIGSTOP));

	err = (int)bpf_map_update_elem(&hw_braked, &pid, &note, BPF_NOEXIST);
	if (err == -EEXIST)
		return;
	if (err)
		job->unnoted = true;

	__sync_fetch_and_add(&job->brakes, 1);
	ledger_alarm(total, job, self, cause);
}

/* Called when the current process has added to its job's usage. */
static __always_inline void brake_enforce(struct hw_total *total, struct hw_job *job,
					  const struct hw_proc *self, __s64 rss_bytes,
					  enum cause cause)
{
	/* A job that is being stopped must run, to handle SIGTERM. */
	if (job->kill_bytes != HW_NO_LINE) {
		if (job->usage_bytes > job->kill_bytes)
			brake_kill(total, job, self, rss_bytes, cause);
	} else if (ledger_room_bytes(total, job) < 0) {
		brake_apply(total, job, self, rss_bytes, cause);
	}
}
