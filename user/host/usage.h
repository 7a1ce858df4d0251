/* The usage of a process tree: anonymous and shmem pages, with shared ones counted once. */
#pragma once

#include "host/process.h"

struct usage {
	uint64_t bytes;
	uint64_t shmem_bytes; /* included in `bytes` */
	uint64_t swap_bytes;  /* not included in `bytes`, and known only in a cgroup */
	uint64_t file_bytes;  /* the most file pages that one process maps. Not usage */
	bool exact;
	bool has_lazy_pages; /* RSS includes MADV_FREE pages, so it is too high */
	bool is_one_process; /* apart from small processes that share no pages with it */
};

/*
 * Adds up RSS, which is cheap. If `exact` is set or the processes may share pages, reads PSS
 * instead, which walks page tables at about 10 ms for each GiB.
 */
int usage_measure(int proc_fd, pid_t root, bool exact, struct usage *usage);

/*
 * The host's count of pages ever freed with MADV_FREE, or UINT64_MAX if unknown. While the count is
 * unchanged, no process has gained such pages.
 */
uint64_t usage_read_lazy_count(int proc_fd);
