/* The files in tmpfs, and the memfds, that a job has been seen writing. Used where there is no
 * cgroup. */
#pragma once

#include <sys/types.h>

#include "host/pid_set.h"

struct tmpfs_file;

/* Start with all zeros but for the first two. */
struct tmpfs_files {
	const struct pid_set *skipped; /* as for tree_list_except() */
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
