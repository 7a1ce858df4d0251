/* Files and folders. Functions return 0 or a negative errno, and log nothing. */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

/* Reads up to size - 1 bytes of a file, such as one in /proc, and appends a NUL. */
int file_read(int dir_fd, const char *name, char *text, size_t size);

int file_write_all(int fd, const void *data, size_t size);

/* Returns the descriptor of a new, unnamed file in `folder`. Closing it deletes the file. */
int file_open_nameless(const char *folder);

/* Like mkdir -p. */
int file_make_folder(const char *path);

/* The folder part of a path, or "." if it has none. The caller frees the result. */
char *file_folder(const char *path);

/* Checks that a file could be written at `path`, without changing one that exists. */
int file_check_writable(const char *path);

/* Like rm -rf. */
int file_remove_tree(const char *path);

/*
 * These open for reading. On failure, file_open_folder_fd() returns a negative errno, and the
 * others return NULL with errno set.
 */
int file_open_folder_fd(int dir_fd, const char *name);
DIR *file_open_folder(int dir_fd, const char *name);
FILE *file_open_stream(int dir_fd, const char *name);

/*
 * For a child. Each fds[i] after stderr and before `end` becomes descriptor i, which exec closes.
 * Later descriptors are closed.
 */
void file_keep_only(int *fds, int end);

/* Raises this process's limit on open descriptors to its hard limit. */
void file_raise_limit(void);

/* When the file was created, by CLOCK_REALTIME, or 0 if its file system does not say. */
uint64_t file_birth_ns(int dir_fd, const char *path);
/* The same, from a call of statx() that has asked for STATX_BTIME. */
uint64_t statx_birth_ns(const struct statx *status);

static inline bool stat_is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}
