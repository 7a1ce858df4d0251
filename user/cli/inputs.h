/*
 * Parses the arguments after the flags of `run` and `parallel`: the command, and the sources of its
 * items.
 */
#pragma once

#include "batch/input/job.h"
#include "cli/settings.h"

/*
 * Fills in job_spec and items. The caller sets the dialect, the command's shell and
 * items->spool_folder. rules checks the limits that jobs ask for. Logs its errors.
 */
int inputs_open(const struct settings *settings, char **words, const struct limit_rules *rules,
		struct job_spec *job_spec, struct items *items);
