/*
 * --output: a job writes to a temporary file, the draft, which is renamed only if the job succeeds.
 */
#pragma once

#include "batch/input/template.h"

/* Checks the template, and that its folder can be written. Logs its errors. */
int draft_check_template(struct template template);

/* Returns why a job may not publish at this expansion of the template, or NULL. */
const char *draft_refuse_path(struct template template, const char *path);

/*
 * Names a draft. It is in the same folder as path, so that renaming is atomic, and it has the same
 * extension. The caller frees the name.
 */
char *draft_path(const char *path, uint64_t job, uint64_t attempt);

/* Syncs the draft to disk. Returns -ENOENT if the job has not written it. */
int draft_sync(const char *draft);

/*
 * Renames the draft. If a folder takes the place of a folder, the old one is left at the draft's
 * path for spool_discard(). Calling this again after a crash is safe.
 */
int draft_publish(const char *stem, const char *draft, const char *path);
