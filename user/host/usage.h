/* The usage of a process tree: anonymous and shmem pages, with shared ones counted once. */
#pragma once

#include "host/process.h"

struct usage {
	uint64_t bytes;
	uint64_t shmem_bytes; /* part of it */
	uint64_t swap_bytes;  /* apart from it, and known only in a cgroup */
	uint64_t file_bytes;  /* the most that one process has mapped, which is no usage */
	bool exact;
	bool has_lazy_pages; /* so only an exact figure is any good */
	bool is_one_process; /* but for some small ones, with which it shares nothing */
};

/*
 * Adds up RSS, which is cheap. It walks page tables instead, at about 10 ms for each GiB, when
 * asked to be exact or when the processes may share pages.
 */
int usage_measure(int proc_fd, pid_t root, bool exact, struct usage *usage);

/*
 * How many pages anyone on the host has ever given up with MADV_FREE, or UINT64_MAX if that is not
 * known. While this stands still, RSS gains no such pages.
 */
uint64_t usage_read_lazy_count(int proc_fd);
