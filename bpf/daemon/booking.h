/*
 * Books growth on a process and on the host, wakes the daemon, and calls the brake.
 *
 * Allocations of kernel memory, as for sockets, page tables and locked files, are counted too, but
 * their freeing is not seen. So they count toward the line only until the next measurement, and
 * tell the daemon who may have caused a rise that it has measured.
 */
#pragma once

#include "daemon/brake.h"

/* What a fork counts as, toward making its parent a fast grower. */
#define FORK_BYTES (1LL << 20)

#define KERNEL_WAKES_PER_POLL 10

static __always_inline void growth_call_daemon(struct hw_host *host, enum cause cause, __u64 now_ns)
{
	if (!host->woken_ns && !__sync_val_compare_and_swap(&host->woken_ns, 0, now_ns))
		host_wake(host, cause);
}

static __always_inline void growth_book(const struct task_struct *task, struct hw_task *entry,
					__s64 bytes, enum cause cause)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();
	__s64 grown_bytes, net_bytes;

	if (!host)
		return;

	net_bytes = growth_net_bytes(host, entry, bytes);
	growth_add_burst(entry, net_bytes, now_ns);
	growth_add_rate(entry, bytes, now_ns);
	if (bytes > 0)
		growth_note_step(entry, now_ns);
	if (!task_is_guarded(task))
		return;

	grown_bytes = __sync_fetch_and_add(&host->grown_bytes, bytes) + bytes;
	if (bytes <= 0)
		return;

	if (grown_bytes > host->wake_bytes)
		growth_call_daemon(host, cause, now_ns);

	/* Reclaim, khugepaged and debuggers change address spaces that are not their own. */
	if (bpf_get_current_task_btf()->tgid == task->tgid)
		brake_enforce(host, entry, brake_is_due(host, 0, now_ns) ? net_bytes : 0);
}

/*
 * Returns the kernel's allocations since the last measurement. The daemon is woken only so often
 * for those, since a busy server allocates and frees without end.
 */
static __always_inline __s64 growth_add_pending(struct hw_host *host, __s64 bytes, __u64 now_ns)
{
	__s64 pending_bytes = __sync_fetch_and_add(&host->kernel_bytes, bytes) + bytes;

	if (pending_bytes > host->kernel_wake_bytes &&
	    growth_may_wake(host, KERNEL_WAKES_PER_POLL, now_ns))
		growth_call_daemon(host, CAUSE_ALLOCATION, now_ns);
	return pending_bytes;
}

/* During a stop, a busy server would stay parked until the victim had gone, so it is not braked. */
static __always_inline void growth_book_kernel_memory(const struct task_struct *current,
						      struct hw_task *entry, __s64 bytes)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();
	__s64 pending_bytes;

	__sync_fetch_and_add(&entry->unseen_kernel_bytes, bytes);
	growth_note_step(entry, now_ns);
	if (!host || !task_is_guarded(current))
		return;

	pending_bytes = growth_add_pending(host, bytes, now_ns);
	if (host->stopping || !brake_is_due(host, pending_bytes, now_ns))
		return;

	growth_add_burst(entry, bytes, now_ns);
	brake_enforce(host, entry, bytes);
}
