/*
 * What another process's descriptor refers to. /proc/PID/fd is closed to a root without the DAC
 * capabilities, and Docker's filter refuses pidfd_getfd(), so both are tried. Nothing here
 * allocates.
 */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

struct descriptor {
	int proc_fd;
	pid_t pid, thread;
	int number;
};

/* Fills in the file's type and device. It asks no file server. */
int descriptor_stat(const struct descriptor *descriptor, struct statx *file);

/* Returns the value of a socket's option, such as SO_TYPE, or a negative errno. */
int descriptor_socket_option(const struct descriptor *descriptor, int option);
