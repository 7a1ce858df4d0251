/* The files that a step writes. One that was cut short must not look finished to a build tool. */
#pragma once

#include "effects/given_files.h"

/* The output that the command line names, or NULL. The caller frees it. */
char *step_outputs_main(char *const *argv, bool is_compiler);

/* Notes how they all are before an attempt. Free them with given_files_free(). */
void step_outputs_note(char *const *argv, bool is_compiler, struct given_files *outputs);

enum step_undo {
	STEP_UNDO_REMOVE_ALL, /* for a compiler, which is known to replace its outputs */
	STEP_UNDO_REMOVE_NEW,
	STEP_UNDO_KEEP_ALL, /* an output may hold the only copy of something */
};

/* Removes what the attempt has written. What has to stay is dated 1970, so make builds it again. */
void step_outputs_undo(const struct given_files *outputs, enum step_undo how);

void step_outputs_backdate(int fd);

/* The same for stdout, if the caller has emptied a file for it that the step will never fill. */
void step_outputs_undo_stdout(void);
