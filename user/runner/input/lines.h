/* Reads items from a file or a pipe, one on each line. A worker thread does the blocking reads. */
#pragma once

#include "base/worker.h"

/* Linux limits one argument to 128 KiB, and shell text needs some room beside the item. */
#define LINES_MAX_BYTES 128000

struct lines;

struct lines_check {
	/* Optional. Returns what is wrong with a line, or NULL. */
	const char *(*run)(void *context, const char *line);
	void *context;
	const char *spool_folder; /* if set, a pipe is copied here so that it can be read twice */
};

/*
 * path "-" is stdin. delimiter is a newline or a NUL. A regular file is read and checked to its end
 * here, before any job runs. So is any other input, if check has run or spool_folder set. Logs its
 * errors.
 */
int lines_open(const char *path, char delimiter, const struct lines_check *check,
	       struct lines **lines);

/* The number of lines, or UINT64_MAX if lines_open() did not read to the end. */
uint64_t lines_total(const struct lines *lines);

/* Allowed only if the total is known, and before lines_start(). */
void lines_rewind(struct lines *lines);

/* Starts the worker thread. After -EAGAIN, call lines_next() again when the worker is idle. */
int lines_start(struct lines *lines, const struct worker **worker);

/*
 * Gets the next line that is not blank, without its line ending or a byte-order mark. If the
 * delimiter is NUL, the item is not changed at all. line is valid until the next call.
 *
 * Returns -EAGAIN if no line is ready, and -ENODATA at the end. Other errors have been logged.
 */
int lines_next(struct lines *lines, const char **line);

/* Without a worker, call this after -EAGAIN. It blocks until more input has been read. */
void lines_wait(struct lines *lines);

void lines_close(struct lines *lines);
