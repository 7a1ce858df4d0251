/* A line of --manifest: a JSON object with one job's command and what it asks for. */
#pragma once

#include "base/strings.h"
#include "runner/policy/limits.h"

struct manifest_job {
	char *name;	  /* as given, or else the command */
	char *shell_text; /* or else: */
	struct strings argv;
	struct request request;
};

/*
 * flags is what the command line asks for every job. The caller frees the job, even after an error.
 */
int manifest_parse(const char *line, const struct request *flags, struct manifest_job *job,
		   struct refusal *refusal);
void manifest_job_free(struct manifest_job *job);
