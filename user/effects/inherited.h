/*
 * The descriptors that a supervisor passes on to its attempts without holding them back. Use of a
 * pipe, a socket or a terminal is seen through inotify, and use of a file by its offset. Others
 * share these descriptors, and their use counts too.
 */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

struct inherited_fd {
	int fd;
	struct stat file;
	bool is_readable;
	bool is_unseen; /* its use may raise no event */
	off_t offset;	/* of a file, at the last look */
};

struct inherited {
	struct inherited_fd *at;
	size_t count;
	int inotify_fd;	 /* or -1 */
	bool is_unknown; /* the descriptors could not be listed */
};

enum inherited_use {
	INHERITED_UNUSED,
	INHERITED_WRITTEN,
	INHERITED_READ, /* or it cannot be told */
};

/*
 * Lists this process's descriptors from 3 on that exec keeps open, except those in the array
 * `replaced`, which ends with -1. It adds stdin if that is a terminal.
 */
void inherited_open(struct inherited *inherited, int proc_fd, const int *replaced);

/* The use since the last call. */
enum inherited_use inherited_find_use(struct inherited *inherited);

/*
 * inotify does not report send() and recv(), and refuses another user's pipe. Such a descriptor
 * counts as used if a word of the command is its number.
 */
bool inherited_names_unseen(const struct inherited *inherited, const char *word);
bool inherited_has_file(const struct inherited *inherited, const struct stat *file);

void inherited_close(struct inherited *inherited);
