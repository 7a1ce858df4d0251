/*
 * Lists all that may be a path in a command line, in any spelling: a word, the end of a flag, a
 * word of shell text or a piece of another language's text. Most of what it lists names no file.
 */
#pragma once

#include "base/util.h"

enum path_role {
	PATH_GIVEN,	/* as far as is known, the command may read it */
	PATH_OUTPUT,	/* after -o and its like */
	PATH_TRUNCATED, /* after > */
	PATH_APPENDED,	/* after >>, and what tee -a and dd oflag=append write */
	PATH_TESTED,	/* after `test -e` and its like */
};

/* An error ends the listing. A path may hold SHELL_WORDS_UNKNOWN. */
typedef int path_visitor(void *context, const char *path, enum path_role role);

/* Visits in the command's order. folder is where the command runs, or NULL for our own. */
int command_paths_visit(char *const *argv, const char *folder, path_visitor *visitor,
			void *context);
