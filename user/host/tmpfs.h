/* The files in tmpfs, and the memfds, that a job has been seen writing. Used where there is no
 * cgroup. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct tmpfs_file;

/* Start with all zeros but for since_ns. */
struct tmpfs_files {
	uint64_t since_ns; /* the attempt's start, since 1970. Older files count only for their
			      growth */
	struct tmpfs_file *all;
	size_t count;
	uint64_t bytes; /* of those that existed at the last update */
};

/*
 * Adds the files that root's descendants have open for writing, and drops those that no longer
 * exist. A file that is closed is found again by its path.
 */
void tmpfs_files_update(struct tmpfs_files *files, int proc_fd, pid_t root);
void tmpfs_files_free(struct tmpfs_files *files);
