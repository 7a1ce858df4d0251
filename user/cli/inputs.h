/* The words after `run`'s flags: its command, and where its items come from. */
#pragma once

#include "cli/settings.h"
#include "runner/input/job.h"

/* rules is for a manifest. Logs. */
int inputs_open(const struct settings *settings, char **words, const struct limit_rules *rules,
		struct job_spec *job_spec, struct items *items);
