/* Parses a line of --manifest: a JSON object with one job's command and limits. */
#pragma once

#include "batch/input/items.h"

struct manifest_job {
	char *name;	  /* the command, if no name is given */
	char *shell_text; /* NULL if the command is in argv */
	struct strings argv;
	struct request request;
};

/* flags holds the limits from the command line. The caller frees job, even after an error. */
int manifest_parse(const char *line, const struct request *flags, struct manifest_job *job,
		   struct refusal *refusal);
void manifest_job_free(struct manifest_job *job);

/* Fills in the item's name, command and limits. After an error, items->refusal says why. */
int manifest_read_item(struct items *items, const char *line, struct item *item);

/*
 * Whether a job of this manifest may have a limit that only a cgroup can enforce. The answer is
 * needed before root is given up, so it is yes for a pipe, which cannot be read twice.
 */
bool manifest_may_need_cgroups(const char *path);
