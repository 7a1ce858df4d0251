/* Parses the kernel's files of keys and numbers: meminfo, status, smaps_rollup, memory.stat. */
#pragma once

#include "base/util.h"

/* Several times the size of the largest such file, memory.stat. */
#define KEYFILE_BYTES (16 * KIB)

/* Finds a whole key at the start of a line. A value in kB comes back in bytes. */
int keyfile_find(const char *text, const char *key, uint64_t *value);

/* Finds a set of signals in /proc/PID/status, such as SigCgt. Signal N is bit N - 1. */
int keyfile_find_signals(const char *text, const char *key, uint64_t *mask);

/* Like keyfile_find(), but returns the value, or 0 if the key is missing. */
uint64_t keyfile_value(const char *text, const char *key);

/* Reads a file that holds one number. "max" is read as UINT64_MAX. */
int keyfile_read_number(int dir_fd, const char *name, uint64_t *value);
