/*
 * The shmem that a job has been seen writing: files in tmpfs, memfds, shared anonymous memory and
 * System V segments. Used where there is no cgroup.
 */
#pragma once

#include <sys/types.h>

#include "host/pid_set.h"

struct tmpfs_file;

/* Start with all zeros but for the first two. */
struct tmpfs_files {
	const struct pid_set *skipped; /* as for tree_list_except() */
	/* the attempt's start, since 1970. Older files count only for their growth */
	uint64_t since_ns;
	struct tmpfs_file *all;
	size_t count;
	uint64_t bytes;	       /* of those that existed at the last update */
	uint64_t mapped_bytes; /* of the others, as of the last tmpfs_files_take_mapped() */
	/* before Linux 5.18 tmpfs has no birth times, so older files count in full */
	bool may_be_older;
};

/*
 * Adds the files that root's descendants have open for writing, and the segments that they have
 * created. Drops those that no longer exist. A file that is closed is found again by its path.
 */
void tmpfs_files_update(struct tmpfs_files *files, int proc_fd, pid_t root);

/* Adds the files that one process has open for writing. Returns the size of those that are new. */
uint64_t tmpfs_files_add_open(struct tmpfs_files *files, int proc_fd, pid_t thread);

/*
 * Fills an empty list with the shmem that root's descendants have mapped for writing. It waits for
 * their mmap locks. Without CAP_CHECKPOINT_RESTORE, it finds only files that have a path.
 */
void tmpfs_files_list_mapped(struct tmpfs_files *mapped, int proc_fd, pid_t root);

/* Replaces the last list of mapped shmem. The figures change at the next update. */
void tmpfs_files_take_mapped(struct tmpfs_files *files, const struct tmpfs_files *mapped);

void tmpfs_files_free(struct tmpfs_files *files);
