/* Copies the flags of `run` and `parallel` that shape each job into a struct job_spec. */
#pragma once

#include "batch/input/job.h"
#include "cli/settings.h"

/* Does all but the command's words. The dialect must be set already. Logs its errors. */
int job_options_apply(const struct settings *settings, struct job_spec *job_spec);

/* Call once the command is known. */
int job_options_finish(const struct settings *settings, struct job_spec *job_spec);
