/* Files and folders. Functions return 0 or a negative errno, and log nothing. */
#pragma once

#include "base/util.h"

/* Reads up to size - 1 bytes of a file, such as those in /proc, and terminates them. */
int file_read(int dir_fd, const char *name, char *text, size_t size);

int file_write_all(int fd, const void *data, size_t size);

/* Returns the descriptor of a new file in a folder. It has no name, so nothing is left of it. */
int file_open_nameless(const char *folder);

/* Like mkdir -p. */
int file_make_folder(const char *path);

/* The folder part of a path, "." if it has none. Allocated. */
char *file_folder(const char *path);

/* Whether a file could be written at path. Changes nothing that is there. */
int file_check_writable(const char *path);

/* Like rm -rf. */
int file_remove_tree(const char *path);

/*
 * For reading. The first returns a descriptor or a negative errno, the others NULL with errno set.
 */
int file_open_folder_fd(int dir_fd, const char *name);
DIR *file_open_folder(int dir_fd, const char *name);
FILE *file_open_stream(int dir_fd, const char *name);

/* Raises this process's limit on descriptors as far as it may. */
void file_raise_limit(void);
