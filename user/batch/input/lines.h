/* Reads items from a file or a pipe, one on each line. A worker thread does the blocking reads. */
#pragma once

#include "base/worker.h"

/* Linux limits one argument to 128 KiB, and shell text needs some room beside the item. */
#define LINES_MAX_BYTES 128000

struct lines;

struct lines_format {
	const char *delimiter; /* "" stands for a NUL */
	const char *last_line; /* if set, the input ends before a line with this text */
	bool is_tidy;	       /* CR also ends a line, and a byte-order mark is dropped */
	bool skips_blank;
	bool continues; /* a line that ends with a blank goes on in the next, as with xargs -L */
	bool is_csv;	/* a line does not end between quotes */

	bool has_columns;     /* so the caller looks for blanks, around each */
	bool warns_of_blanks; /* see lines_warn_of_blanks() */

	/* Optional. Picks more lines to skip. */
	bool (*skips)(const void *context, const char *line);
	const void *context;
};

#define LINES_TIDY ((struct lines_format){ "\n", .is_tidy = true, .skips_blank = true })

struct lines_check {
	/* Optional. Returns what is wrong with a line, or NULL. */
	const char *(*run)(void *context, const char *line);
	void *context;
	/* If set, input that is read to its end is copied here, so that it cannot change later. */
	const char *spool_folder;
	bool reads_ahead; /* even a pipe is read to its end. This needs spool_folder */
};

/*
 * Takes ownership of fd. A regular file is read and checked to its end here, before any job runs.
 * So is any other input, if check has run or reads_ahead set. Logs its errors, with name.
 */
int lines_open(int fd, const char *name, struct lines_format format,
	       const struct lines_check *check, struct lines **lines);

/* The number of lines, or UINT64_MAX if lines_open() did not read to the end. */
uint64_t lines_total(const struct lines *lines);

/* Allowed only if the total is known, and before lines_start(). */
void lines_rewind(struct lines *lines);

/* Starts the worker thread. After -EAGAIN, call lines_next() again when the worker is idle. */
int lines_start(struct lines *lines, const struct worker **worker);

/*
 * Gets the next line, without its delimiter. line is valid until the next call.
 *
 * Returns -EAGAIN if no line is ready, and -ENODATA at the end. Other errors have been logged.
 */
int lines_next(struct lines *lines, const char **line);

/*
 * Spaces around an item are hard to see, and stay in it. If text has some and the format asks for
 * that, logs a warning and turns further ones off.
 */
void lines_warn_of_blanks(struct lines_format *format, const char *name, const char *text);

/* As lines_next() before lines_start(), but waits for the line. */
int lines_await_next(struct lines *lines, const char **line);

/* Where the line that lines_next() last gave starts, counted from 1. */
uint64_t lines_number(const struct lines *lines);

/* Without a worker, call this after -EAGAIN. It blocks until more input has been read. */
void lines_wait(struct lines *lines);

void lines_close(struct lines *lines);
