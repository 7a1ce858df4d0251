/* --joblog: GNU parallel's columns, and then the peak memory and the stops. */
#pragma once

#include "runner/input/job.h"
#include "runner/policy/action.h"

/* Appends with resume, or if the path begins with a +, as in GNU parallel. Logs. */
int joblog_open(const char *path, bool resume, FILE **log);

int joblog_add(FILE *log, const struct job_spec *job_spec, const struct batch_job *job,
	       const struct action *end);
