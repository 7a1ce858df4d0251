/* A file that the user has named for output. It may be a FIFO, which must not hang the program. */
#pragma once

#include <fcntl.h>

#include "base/util.h"

/*
 * Opens or creates the file. flags is O_TRUNC, O_APPEND or both. Returns -EPIPE for a FIFO that
 * gets no reader within 3 s.
 */
int output_file_open(const char *path, int flags);

/* Logs an error of opening or writing the file of `flag`, and returns the error. */
int output_file_log_error(int err, const char *flag, const char *path);
