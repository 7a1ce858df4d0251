/* --output: a job writes a draft, which gets its real name only if the job succeeds. */
#pragma once

#include "base/util.h"

struct outputs {
	void *published; /* the paths, so that one job cannot overwrite another's result */
};

/* Checks the template, and that its folder can be written. Logs. */
int output_check_template(const char *template);

/* Beside the path, so that renaming is atomic, and with its ending. Allocated. */
char *output_draft_path(const char *path, uint64_t job, uint64_t attempt);

/* Logs, under the job's name. */
int output_publish(struct outputs *outputs, const char *name, const char *draft, const char *path);

void outputs_free(struct outputs *outputs);
