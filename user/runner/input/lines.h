/* Items from a file or a pipe, one to a line, as they arrive. Reading never blocks the caller. */
#pragma once

#include "base/worker.h"

/* Linux allows an argument 128 KiB, and the command needs some of that. */
#define LINES_MAX_BYTES 128000

struct lines;

/* "-" is stdin. A regular file is checked from end to end here, before anything runs. Logs. */
int lines_open(const char *path, struct lines **lines);

/* The worker that reads. After -EAGAIN, there is more once it is idle. */
int lines_start(struct lines *lines, const struct worker **worker);

/*
 * The next line that is not blank, without its ending or a byte-order mark. It lasts until the next
 * call. -EAGAIN if there is none yet, and -ENODATA at the end. Other errors have been logged.
 */
int lines_next(struct lines *lines, const char **line);

void lines_close(struct lines *lines);
