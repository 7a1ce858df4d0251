/* --joblog: GNU parallel's columns. `run` adds the peak memory and the stops. */
#pragma once

#include "batch/input/resume.h"
#include "engine/policy/action.h"

struct joblog {
	const char *path; /* NULL without --joblog */
	int fd;
	bool as_parallel;
};

/* The functions that return an int log their errors. */

/* Appends if resume is set or the path starts with +, as GNU parallel does. */
int joblog_open(struct joblog *joblog, bool resume);
void joblog_close(struct joblog *joblog);

/* The path without its +. */
const char *joblog_file(const char *path);

/* Returns the job's line, which the caller frees. */
char *joblog_format_row(const struct joblog *joblog, const struct job_spec *job_spec,
			const struct batch_job *job, const struct action *end);
int joblog_add(const struct joblog *joblog, const char *row);

/* After a crash, adds those of the rows that the file lacks. */
int joblog_restore(const struct joblog *joblog, const struct strings *rows);

/* For GNU parallel's --resume: marks the jobs in the file as done, or only the successful ones. */
int joblog_read_numbers(const char *path, bool only_successes, struct resume *resume);
