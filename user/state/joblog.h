/* --joblog: GNU parallel's columns. `run` and `build` add the peak memory and the stops. */
#pragma once

#include "base/util.h"
#include "engine/policy/action.h"

struct joblog {
	const char *path; /* NULL without --joblog */
	int fd;
	bool is_plain; /* it has only GNU parallel's columns, and the path - is stdout */
};

/* What a row has beside the job's last action. */
struct joblog_row {
	uint64_t number;
	uint64_t started_at_ns; /* since 1970 */
	uint64_t sent_bytes, received_bytes;
	uint64_t stops;
	const char *command; /* escaped */
};

/* The functions that return an int log their errors. */

/* Appends if resume is set or the path starts with +, as GNU parallel does. */
int joblog_open(struct joblog *joblog, bool resume);
void joblog_close(struct joblog *joblog);

/* The path without its +. */
const char *joblog_file(const char *path);

/* Returns the job's line, which the caller frees. */
char *joblog_format(const struct joblog *joblog, const struct joblog_row *row,
		    const struct action *end);
int joblog_add(const struct joblog *joblog, const char *line);
