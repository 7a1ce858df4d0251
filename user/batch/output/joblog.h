/* A batch's rows in --joblog, and what a later run reads back from them. */
#pragma once

#include "batch/input/resume.h"
#include "state/joblog.h"

/* Returns the job's line, which the caller frees. */
char *joblog_format_row(const struct joblog *joblog, const struct job_spec *job_spec,
			const struct batch_job *job, const struct action *end);

/* The next two log their errors. */

/* After a crash, adds those of the rows that the file lacks. */
int joblog_restore(const struct joblog *joblog, const struct strings *rows);

/* For GNU parallel's --resume: marks the jobs in the file as done, or only the successful ones. */
int joblog_read_numbers(const char *path, bool only_successes, struct resume *resume);
