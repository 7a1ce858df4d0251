/*
 * Finds copies of shared pages, which RSS does not show. A copy is a write fault on a present page,
 * followed by an allocation by the same thread. The fault alone is not enough, since it often
 * reuses the page. A thread that changes CPU between the two is missed.
 *
 * `writer` points to a per-CPU variable: the thread whose last fault here was such a write, or 0.
 */
#pragma once

#include "common/compat.h"

static __always_inline void copy_on_write_note_fault(__u32 *writer, unsigned long error_code)
{
	*writer = compat_is_write_to_present(error_code) ? bpf_get_current_task_btf()->pid : 0;
}

/* Whether this allocation is the copy for the noted fault. Each fault matches only once. */
static __always_inline bool copy_on_write_claim(__u32 *writer, unsigned int flags)
{
	if (!compat_is_movable(flags) || *writer != (__u32)bpf_get_current_task_btf()->pid)
		return false;

	*writer = 0;
	return true;
}

/*
 * Whether an allocation can add usage that rss_stat will not report. page is NULL if the
 * allocation has failed.
 */
static __always_inline bool allocation_bypasses_rss(const void *page, unsigned int flags,
						    __s64 bytes)
{
	return page && !compat_is_anonymous_page(flags) && !compat_is_file_cache(flags, bytes);
}
