/* The files that a live process has open for writing. This sees what no command line shows. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "host/process.h"

struct open_file {
	char path[PATH_MAX];
	struct stat status;
	bool has_appended; /* through this descriptor, as far as its offset shows */
	bool is_rewritten; /* it is older than the attempt, and the process reads it too */
};

/* Returns true to end the listing. */
typedef bool open_file_visitor(void *context, const struct open_file *file);

/* Visits those that have a name, and have been modified since began_ns, counted from 1970. */
void open_files_visit(int proc_fd, const struct process *process, uint64_t began_ns,
		      open_file_visitor *visitor, void *context);

/* Whether the process has this file open for writing. */
bool open_files_writes(int proc_fd, pid_t pid, const struct stat *file);

/* The same for every visible process, which is slow. */
bool open_files_anybody_writes(int proc_fd, const struct stat *file);
