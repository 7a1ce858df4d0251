/*
 * The usage of a process tree: anonymous, shmem and locked file pages, with shared ones counted
 * once. A scan adds up RSS, which is quick. A walk reads page tables, which tells shared and lazily
 * freed pages apart.
 */
#pragma once

#include "host/pid_set.h"
#include "host/process.h"

/* Counting less than this twice does no harm, and it keeps a shell's subshells cheap to measure. */
#define USAGE_NOISE_BYTES (2 * MIB)

struct usage {
	uint64_t bytes;
	uint64_t shmem_bytes; /* included in `bytes` */
	/* of files, included in `bytes`. From a scan, the most that it can be */
	uint64_t locked_bytes;
	uint64_t swap_bytes;	/* not included in `bytes`, and known only in a cgroup */
	uint64_t swapped_bytes; /* what is only in swap. Not from a walk */
	uint64_t
		lazy_bytes; /* given up with MADV_FREE, but still in RSS. Not included in `bytes` */
	uint64_t file_bytes;	 /* the most file pages that one process maps. Not usage */
	uint64_t repeated_bytes; /* the most that one process's RSS overstates its shmem by */
	bool exact;
	/* some page tables could not be read, so only certain pages are counted */
	bool is_lower_bound;
	bool may_share; /* from a scan: RSS may count pages twice, so only a walk gives the usage */
	/* from a scan: apart from small processes that share no pages with it */
	bool is_one_process;
};

/* Which processes count. With all zeros, they are the descendants of the root. */
struct usage_part {
	const struct pid_set *skipped; /* as for tree_list_except() */
	/*
	 * These are measured singly, and their usage is left out. A fork's single usage has only
	 * its private pages, so pages that only forks share stay with the tree.
	 */
	const struct pid_set *apart;
	bool is_single; /* the root alone */
};

struct scanned_process {
	struct process process;
	uint64_t rss_bytes;
	/* its growth since it was first seen, without what it inherited at fork */
	uint64_t own_bytes;

	bool grew; /* since the scan before */
};

/* Each scan is compared with the last one. Start with all zeros but for `part`. */
struct usage_scan {
	struct usage_part part;
	struct scanned_process *processes; /* by pid. Release it with free() */
	size_t count;
	uint64_t own_bytes;	/* the sum over the processes */
	uint64_t certain_bytes; /* anonymous pages that cannot have been counted twice */
	struct process grower;	/* it grew most, in the last scan in which any grew */
};

/* Takes no lock on an address space. */
int usage_scan(int proc_fd, pid_t root, struct usage_scan *scan, struct usage *usage);

/* NULL if the scan has not seen that process. */
const struct scanned_process *usage_scan_find(const struct usage_scan *scan,
					      const struct process *process);

struct usage_walk_options {
	struct usage_part part;
	/* The most that a process whose page tables are hidden can have given up with MADV_FREE. */
	uint64_t max_lazy_bytes;
	bool discards_lazy_pages; /* see lazy_pages.h */
};

/* Takes about 10 ms for each GiB, and blocks on each process's mmap lock. */
int usage_walk(int proc_fd, pid_t root, const struct usage_walk_options *options,
	       struct usage *usage);
