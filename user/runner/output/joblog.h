/* --joblog: GNU parallel's columns, and then the peak memory and the stops. */
#pragma once

#include "runner/input/job.h"
#include "runner/policy/action.h"

/* Appends if resume is set or path starts with +, as GNU parallel does. Logs its errors. */
int joblog_open(const char *path, bool resume, FILE **log);

int joblog_add(FILE *log, const struct job_spec *job_spec, const struct batch_job *job,
	       const struct action *end);
