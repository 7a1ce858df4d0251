/* Items from a file or a pipe, one to a line, as they arrive. Reading never blocks the caller. */
#pragma once

#include "base/worker.h"

/* Linux allows an argument 128 KiB, and the command needs some of that. */
#define LINES_MAX_BYTES 128000

struct lines;

struct lines_check {
	/* Says what is wrong with a line, or returns NULL. */
	const char *(*run)(void *context, const char *line);
	void *context;
	const char *spool_folder; /* a pipe is copied there, to be read twice */
};

/*
 * "-" is stdin. A regular file is checked from end to end here, before anything runs. So is any
 * other input if check is not NULL. Logs.
 */
int lines_open(const char *path, const struct lines_check *check, struct lines **lines);

/* The worker that reads. After -EAGAIN, there is more once it is idle. */
int lines_start(struct lines *lines, const struct worker **worker);

/*
 * The next line that is not blank, without its ending or a byte-order mark. It lasts until the next
 * call. -EAGAIN if there is none yet, and -ENODATA at the end. Other errors have been logged.
 */
int lines_next(struct lines *lines, const char **line);

void lines_close(struct lines *lines);
