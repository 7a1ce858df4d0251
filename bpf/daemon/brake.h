/*
 * The daemon's side of common/brake.h, and the kill line. This is the only code here that sends
 * signals. They go to the current process.
 */
#pragma once

#include "common/brake.h"
#include "daemon/growth_rate.h"
#include "daemon/task.h"

/* If user space has not answered for this long, the brake arms itself. */
#define UNANSWERED_NS 100000000

/* A page fault or system call that takes no more than this may finish before SIGTERM acts. */
#define SHORT_CALL_BYTES (2LL << 20)

#define BEING_WRITTEN (~0ULL)

/* pending_bytes has been allocated, but only the next measurement will show whether it stays. */
static __always_inline bool brake_is_due(const struct hw_host *host, __s64 pending_bytes,
					 __u64 now_ns)
{
	__u64 woken_ns = host->woken_ns;

	return host->grown_bytes + pending_bytes > host->line_bytes &&
	       (host->armed || (woken_ns && growth_since_ns(woken_ns, now_ns) > UNANSWERED_NS));
}

/* A cgroup that no scan has seen yet may have `pause = never`. */
static __always_inline bool brake_may_pause(const struct hw_host *host,
					    const struct task_struct *task)
{
	const __u32 *is_pausable;
	__u64 id;

	if (!host->asks_cgroups)
		return true;

	id = task_cgroup_id(task);
	is_pausable = bpf_map_lookup_elem(&hw_pausable, &id);
	return is_pausable && *is_pausable;
}

static __always_inline bool brake_holds(__u32 pid)
{
	return bpf_map_lookup_elem(&hw_paused, &pid);
}

/* Many slow processes can be fast together, so a margin past the line every grower is braked. */
static __always_inline bool brake_applies_to(const struct hw_host *host,
					     const struct hw_task *entry)
{
	return entry->burst_bytes >= fast_grower_bytes || entry->follows_parent ||
	       host->grown_bytes > host->line_bytes + host->margin_bytes;
}

/*
 * The note is written before the signal, because with a full map nobody would resume the process.
 * It is written again afterwards, because user space may have taken it in between.
 */
static __always_inline void brake_suspend_process(struct hw_host *host, __u32 pid,
						  struct hw_pause *note)
{
	bool is_new = !note->suspended;

	note->suspended = true;
	if (is_new)
		note->number = host->brakes + 1;
	if (bpf_map_update_elem(&hw_paused, &pid, note, BPF_ANY))
		return;

	if (brake_suspend())
		__sync_fetch_and_add(&host->signals_failed, 1);
	is_new |= !bpf_map_update_elem(&hw_paused, &pid, note, BPF_NOEXIST);
	if (!is_new)
		return;

	__sync_fetch_and_add(&host->suspensions, 1);
	__sync_fetch_and_add(&host->brakes, 1);
	host_wake(host, CAUSE_RSS);
}

/* start_ticks serves as a lock, so that no process is left with the command of another. */
static __always_inline void brake_note_call(const struct hw_host *host, __u32 pid,
					    __u64 start_ticks)
{
	__u32 key = 0, inode;
	struct hw_paused_call *call = bpf_map_lookup_elem(&hw_paused_call, &key);

	if (!call || __sync_lock_test_and_set(&call->start_ticks, BEING_WRITTEN) == BEING_WRITTEN)
		return;

	call->pid = pid;
	call->thread = compat_thread_at(bpf_get_current_task_btf(), host->namespace_level, &inode);
	task_copy_own_command(&call->command);
	__sync_lock_test_and_set(&call->start_ticks, start_ticks);
}

static __always_inline void brake_apply(struct hw_host *host, const struct hw_task *entry,
					__u32 pid, __s64 step_bytes)
{
	struct task_struct *current = bpf_get_current_task_btf();
	const struct hw_pause *first = bpf_map_lookup_elem(&hw_paused, &pid);
	struct brake_growth growth = { .step_bytes = step_bytes,
				       .margin_bytes = host->margin_bytes };
	struct hw_pause note = { .start_ticks = compat_start_ticks(current),
				 .number = host->brakes + 1,
				 .since_ns = bpf_ktime_get_ns(),
				 .rss_bytes = entry->rss_bytes,
				 .booked_bytes = task_booked_bytes(entry) };
	bool is_new = false;
	enum brake_step step;

	if (first) {
		growth.process_bytes = note.booked_bytes - first->booked_bytes;
		note = *first;
	} else {
		note.uid = BPF_CORE_READ(current, real_cred, uid.val);
		bpf_probe_read_kernel_str(note.name, sizeof(note.name),
					  current->group_leader->comm);
		is_new = !bpf_map_update_elem(&hw_paused, &pid, &note, BPF_NOEXIST);
		if (compat_is_in_system_call(current))
			brake_note_call(host, pid, note.start_ticks);
	}

	/* A shell on a terminal would take SIGSTOP for Ctrl-Z, and go on to its next command. */
	step = brake_choose(&host->late_bytes, &growth);
	if (step == BRAKE_SUSPEND && !current->signal->tty) {
		brake_suspend_process(host, pid, &note);
		return;
	}

	if (step != BRAKE_WAIT &&
	    brake_request_park(host->namespace_level, HW_GROUP_BRAKED, &growth))
		__sync_fetch_and_add(&host->alarms_dropped, 1);
	if (is_new) {
		__sync_fetch_and_add(&host->brakes, 1);
		host_wake(host, CAUSE_RSS);
	}
}

static __always_inline void brake_kill(struct hw_host *host)
{
	__sync_fetch_and_add(&host->kills, 1);
	if (bpf_send_signal(SIGKILL))
		__sync_fetch_and_add(&host->signals_failed, 1);
	host_wake(host, CAUSE_RSS);
}

/*
 * A SIGTERM that has no handler normally breaks off a long system call such as MAP_POPULATE. For a
 * thread that is being parked, and so is traced, the kernel holds it back until the call returns.
 */
static __always_inline bool brake_delays_fatal_sigterm(void)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	unsigned long bit = 1UL << (SIGTERM - 1);

	return current->ptrace &&
	       BPF_CORE_READ(current, signal, shared_pending.signal.sig[0]) & bit &&
	       !(BPF_CORE_READ(current, blocked.sig[0]) & bit) &&
	       !BPF_CORE_READ(current, sighand, action[SIGTERM - 1].sa.sa_handler);
}

static __always_inline void brake_enforce_stop(struct hw_host *host, __s64 past_kill_line_bytes)
{
	__s64 since_stop_bytes = past_kill_line_bytes + host->margin_bytes;

	if (past_kill_line_bytes > 0) {
		brake_kill(host);
	} else if (since_stop_bytes > SHORT_CALL_BYTES && brake_delays_fatal_sigterm()) {
		/* This is not counted as a kill, which would end the grace of the whole victim. */
		if (bpf_send_signal(SIGKILL))
			__sync_fetch_and_add(&host->signals_failed, 1);
	}
}

/*
 * Call when the current process, which must be a guarded one, has taken memory. step_bytes is the
 * part of that which is net growth past the line, or 0.
 */
static __always_inline void brake_enforce(struct hw_host *host, const struct hw_task *entry,
					  __s64 step_bytes)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	__u32 pid = task_pid(host, current);
	const struct hw_mark *mark = task_mark(current, pid);

	if (task_is_excluded(host, current, pid) || current->flags & PF_EXITING ||
	    (mark && !mark->stop))
		return;

	/* A victim that has a kill line is not braked, because it must run to handle SIGTERM. */
	if (mark && mark->kill_bytes != HW_HOST_NO_LINE) {
		brake_enforce_stop(host, task_booked_bytes(entry) - mark->kill_bytes);
	} else if (step_bytes && brake_applies_to(host, entry) && brake_may_pause(host, current)) {
		brake_apply(host, entry, pid, step_bytes);
	}
}
