/* Items from a file or a pipe, one to a line, as they arrive. Reading never blocks the caller. */
#pragma once

#include "base/worker.h"

/* Linux allows an argument 128 KiB, and the command needs some of that. */
#define LINES_MAX_BYTES 128000

struct lines;

struct lines_check {
	/* Says what is wrong with a line, or returns NULL. It may be NULL itself. */
	const char *(*run)(void *context, const char *line);
	void *context;
	const char *spool_folder; /* if not NULL, a pipe is copied there, to be read twice */
};

/*
 * "-" is stdin. The delimiter is a newline or a NUL. A regular file is checked from end to end
 * here, before anything runs. So is any other input, if check has a function or a folder. Logs.
 */
int lines_open(const char *path, char delimiter, const struct lines_check *check,
	       struct lines **lines);

/* How many lines the check has found, or UINT64_MAX if there was none. */
uint64_t lines_total(const struct lines *lines);

/* Only if the total is known, and before there is a worker. */
void lines_rewind(struct lines *lines);

/* The worker that reads. After -EAGAIN, there is more once it is idle. */
int lines_start(struct lines *lines, const struct worker **worker);

/*
 * The next line that is not blank, without its ending or a byte-order mark; with NUL as the
 * delimiter, the next item as it is. It lasts until the next call. -EAGAIN if there is none yet,
 * and -ENODATA at the end. Other errors have been logged.
 */
int lines_next(struct lines *lines, const char **line);

/* For a caller with no worker: after -EAGAIN, reads more. */
void lines_wait(struct lines *lines);

void lines_close(struct lines *lines);
