/*
 * Moves a job's memory to swap: by process_madvise(), or where that is not allowed by madvise() in
 * the process itself, and then by the cgroup's memory.reclaim. Locked pages stay, and so
 * do those that a fork shares, and without a cgroup all shared ones.
 */
#pragma once

#include <stdatomic.h>

#include "brake/parking.h"
#include "host/usage.h"

struct page_out {
	int proc_fd;
	struct parking *parking;
	uint32_t group; /* for the threads that were parked */
	pid_t pid;	/* the job is this process's descendants, or with is_single that process */
	bool is_single; /* so the cgroup has other processes too */
	int cgroup_fd;	/* or -1 */
	/* the cgroup's limit is only there to keep the kernel from swapping */
	bool lifts_swap_limit;
	atomic_bool is_cancelled;

	/* The result. The first two can be read meanwhile. */
	_Atomic uint64_t moved_bytes;
	_Atomic uint64_t
		kept_bytes; /* by zram or zswap, unless the job's cgroup is charged with that */
	bool was_disturbed;

	/* At the start. */
	struct usage usage;
	uint64_t compressed_bytes;
};

/* Returns when the pages have been written, which can take minutes. */
void page_out_run(struct page_out *page_out);

/* The means on this host, or NULL if there are none. It may fork. */
const char *page_out_means(bool has_cgroups);
