/* How much memory is available to this process: on the host, and under each enclosing cgroup. */
#pragma once

#include "base/util.h"

struct memory_reading {
	uint64_t available_bytes;
	uint64_t total_bytes; /* the memory, or the tightest limit if that is less */
	const char *cgroup; /* the folder whose limit sets available_bytes, or NULL for the host */
	uint64_t cgroup_limit_bytes;
	uint64_t cgroup_id; /* the same in every namespace, or 0 for the host */
	uint64_t swap_free_bytes, swap_total_bytes, swap_cached_bytes;
	/* the host's pages that could be swapped out, so not locked ones */
	uint64_t swappable_bytes;
	uint64_t shmem_bytes; /* of the cgroup or host that sets available_bytes */
	uint64_t hugetlb_free_bytes, hugetlb_total_bytes;
};

struct memory;

/* Borrows proc_fd. The cgroups are those that enclose the process now. */
int memory_open(int proc_fd, struct memory **memory);

/*
 * Like memory_open(), for the daemon. `folder` is the real path of a v2 cgroup, or NULL for the
 * host alone. Returns -EMEDIUMTYPE if the folder is not a v2 cgroup.
 */
int memory_open_cgroup(int proc_fd, const char *folder, struct memory **memory);
void memory_close(struct memory *memory);

/* -ENODATA if meminfo lacks a figure. */
int memory_read(const struct memory *memory, struct memory_reading *reading);

/*
 * The free memory on the kernel's per-CPU lists, which memory_read() counts as available. Reading
 * it holds zone locks for a time that grows with the number of CPUs, so a caller that measures
 * often can keep the figure, and pass it to the second function.
 */
uint64_t memory_read_listed_bytes(int proc_fd);
int memory_read_given_lists(const struct memory *memory, uint64_t listed_bytes,
			    struct memory_reading *reading);

/* All tmpfs, memfd and shared anonymous memory on the host. */
int memory_read_shmem(const struct memory *memory, uint64_t *bytes);

/*
 * The folder of our own cgroup, or with `limited` of the closest one that has a limit. NULL if
 * there is none.
 */
const char *memory_closest_cgroup(const struct memory *memory, bool limited);
