/* Opens the host's memory figures and its pressure file, with the runner's messages for errors. */
#pragma once

#include "host/memory.h"

/* Closes *memory if it is open, opens it again, and takes one reading. Logs its errors. */
int host_memory_open(int proc_fd, struct memory **memory, struct memory_reading *host);

/* Takes one reading, and keeps nothing open. host->cgroup is NULL. Logs its errors. */
int host_memory_read_once(struct memory_reading *host);

/*
 * Returns the path of the PSI file to read, which the caller frees. If there is none, returns NULL,
 * and logs that if warn is set.
 */
char *host_memory_find_pressure(const struct memory *memory, bool warn);
