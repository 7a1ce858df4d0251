/* --output: a job writes a draft, which gets its real name only if the job succeeds. */
#pragma once

#include "runner/input/template.h"

/* Checks the template, and that its folder can be written. Logs. */
int draft_check_template(struct template template);

/* Beside the path, so that renaming is atomic, and with its ending. Allocated. */
char *draft_path(const char *path, uint64_t job, uint64_t attempt);

/*
 * Checks that the job has written its draft, and gets that onto the disk. Logs, under the job's
 * name.
 */
int draft_secure(const char *name, const char *draft, const char *path);
