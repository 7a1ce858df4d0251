/*
 * The file pages that a job has locked with mlock(), and that reclaim therefore cannot drop. A page
 * counts once, however many of the job's processes lock it, and whoever else maps it.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct locked_range;

/* Start with all zeros. */
struct locked_files {
	struct locked_range *ranges;
	size_t count;
};

/* Walks the process's page tables. A process that has gone, or that hides them, adds nothing. */
int locked_files_add(struct locked_files *files, int proc_fd, pid_t thread);

uint64_t locked_files_bytes(struct locked_files *files);
void locked_files_free(struct locked_files *files);
