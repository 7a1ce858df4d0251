/* RSS accounting that the runner's programs and the daemon's share. */
#pragma once

#include "common/compat.h"

/* Anonymous and shmem pages: what a job holds in memory. */
static __always_inline __s64 rss_resident_bytes(const struct mm_struct *mm)
{
	return compat_pages_bytes(COMPAT_PAGES(mm, MM_ANONPAGES) + COMPAT_PAGES(mm, MM_SHMEMPAGES));
}

/* Anonymous pages, in memory or in swap. Without the swapped ones, swapping would hide a leak. */
static __always_inline __s64 rss_anonymous_bytes(const struct mm_struct *mm)
{
	return compat_pages_bytes(COMPAT_PAGES(mm, MM_ANONPAGES) + COMPAT_PAGES(mm, MM_SWAPENTS));
}

/*
 * The task that an address space is booked to, so that one which vfork lends out counts once. NULL
 * while fork or exec builds the address space, or exit tears it down.
 */
static __always_inline struct task_struct *rss_owner(const struct mm_struct *mm)
{
	struct task_struct *owner = mm->owner;

	return owner && owner->mm == mm ? owner : NULL;
}

/*
 * How much of rss_bytes a process has added itself. Dropping inherited pages may free nothing, so
 * that lowers *inherited_bytes instead, and growing back from there counts as growth.
 */
static __always_inline __s64 rss_own_bytes(__s64 rss_bytes, __s64 *inherited_bytes)
{
	if (rss_bytes < *inherited_bytes)
		*inherited_bytes = rss_bytes;

	return rss_bytes - *inherited_bytes;
}

/* Returns 0 for shrinking, because BPF has no signed division. span_ns must be 1000 or more. */
static __always_inline __s64 rss_rate_bytes_per_s(__s64 grown_bytes, __u64 span_ns)
{
	return grown_bytes > 0 ? (__s64)((__u64)grown_bytes * 1000000 / (span_ns / 1000)) : 0;
}

/* sched_process_exit fires for each thread, and the leader need not be the last. */
static __always_inline bool rss_is_last_thread(const struct task_struct *task)
{
	return !task->signal->live.counter;
}
