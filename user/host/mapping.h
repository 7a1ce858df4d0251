/* The lines of /proc/PID/maps and smaps. Reading either waits for the process's mmap lock. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct mapping {
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;
	bool is_shared, is_writable, is_executable;
	const char *path; /* points into the line */
};

/* Returns false for a line that describes no mapping, as most in smaps. Cuts off the newline. */
bool mapping_parse(char *line, struct mapping *mapping);

/* Opens "maps" or "smaps". Returns NULL with errno set. */
FILE *mapping_open(int proc_fd, pid_t thread, const char *file);
