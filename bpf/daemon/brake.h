/* The daemon's brake and kill line: the only code that sends signals. They go to the current
 * process. */
#pragma once

#include "daemon/growth_rate.h"
#include "daemon/task.h"

/* If user space has not answered for this long, the brake arms itself. */
#define UNANSWERED_NS 100000000

static __always_inline bool brake_is_due(const struct hw_host *host, __u64 now_ns)
{
	__u64 woken_ns = host->woken_ns;

	return host->grown_bytes > host->line_bytes &&
	       (host->armed || (woken_ns && growth_since_ns(woken_ns, now_ns) > UNANSWERED_NS));
}

/* Many processes can be fast together, and starve the daemon, while each of them is slow. */
static __always_inline bool brake_applies_to(const struct hw_host *host,
					     const struct hw_task *entry)
{
	return entry->burst_bytes >= BURST_FAST_BYTES ||
	       host->grown_bytes > host->line_bytes + host->margin_bytes;
}

/*
 * A note is made sure of on both sides of the signal. Before, since with a full map nobody would
 * resume the process. After, since user space may have taken the note and sent SIGCONT in between.
 */
static __always_inline void brake_suspend(struct hw_host *host, const struct task_struct *current,
					  const struct hw_task *entry, __u32 pid)
{
	struct hw_pause note = { .start_ticks = task_start_ticks(current),
				 .number = host->brakes + 1,
				 .rss_bytes = entry->rss_bytes };
	bool is_news;

	bpf_probe_read_kernel_str(note.name, sizeof(note.name), current->group_leader->comm);
	is_news = !bpf_map_update_elem(&hw_paused, &pid, &note, BPF_NOEXIST);
	if (!is_news && !bpf_map_lookup_elem(&hw_paused, &pid))
		return;

	/* To the thread, and at every step: see the runner's brake. */
	if (bpf_send_signal_thread(SIGSTOP))
		__sync_fetch_and_add(&host->signals_failed, 1);
	is_news |= !bpf_map_update_elem(&hw_paused, &pid, &note, BPF_NOEXIST);
	if (!is_news)
		return;

	__sync_fetch_and_add(&host->brakes, 1);
	host_wake(host, CAUSE_RSS);
}

static __always_inline void brake_kill(struct hw_host *host)
{
	__sync_fetch_and_add(&host->kills, 1);
	if (bpf_send_signal(SIGKILL))
		__sync_fetch_and_add(&host->signals_failed, 1);
	host_wake(host, CAUSE_RSS);
}

/* Called when the current process, which is a guarded one, has grown. */
static __always_inline void brake_enforce(struct hw_host *host, const struct hw_task *entry,
					  __u64 now_ns)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	__u32 pid = task_pid(host, current);
	const struct hw_mark *mark = task_mark(current, pid);

	if (task_is_excluded(host, current, pid) || current->flags & PF_EXITING)
		return;

	/* A victim must run, to handle SIGTERM. */
	if (mark) {
		if (task_booked_bytes(entry) > mark->kill_bytes)
			brake_kill(host);
		return;
	}

	/* To a shell on a terminal, SIGSTOP is Ctrl-Z: it would go on to its next command. */
	if (brake_is_due(host, now_ns) && brake_applies_to(host, entry) && !current->signal->tty)
		brake_suspend(host, current, entry, pid);
}
