/* Parses the arguments after the flags of `run`: the command, and the sources of its items. */
#pragma once

#include "cli/settings.h"
#include "runner/input/job.h"

/* Fills in job_spec and items. rules checks the limits that jobs ask for. Logs its errors. */
int inputs_open(const struct settings *settings, char **words, const struct limit_rules *rules,
		struct job_spec *job_spec, struct items *items);
