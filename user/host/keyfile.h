/* The kernel's files of keys and numbers: meminfo, status, smaps_rollup, memory.stat. */
#pragma once

#include "base/util.h"

/* Room for the largest of them, memory.stat, several times over. */
#define KEYFILE_BYTES (16 * KIB)

/* Finds a whole key at the start of a line. A value in kB comes back in bytes. */
int keyfile_find(const char *text, const char *key, uint64_t *value);

/* The same, for a key whose absence means 0. */
uint64_t keyfile_value(const char *text, const char *key);

/* A file of one number. "max" is UINT64_MAX. */
int keyfile_read_number(int dir_fd, const char *name, uint64_t *value);
