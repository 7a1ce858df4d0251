/*
 * --output: a job writes to a temporary file, the draft, which is renamed only if the job succeeds.
 */
#pragma once

#include "runner/input/template.h"

/* Checks the template, and that its folder can be written. Logs its errors. */
int draft_check_template(struct template template);

/*
 * Names a draft. It is in the same folder as path, so that renaming is atomic, and it has the same
 * extension. The caller frees the name.
 */
char *draft_path(const char *path, uint64_t job, uint64_t attempt);

/*
 * Checks that the job has written its draft, and syncs it to disk. Logs errors with the job's name.
 */
int draft_sync(const char *name, const char *draft, const char *path);
