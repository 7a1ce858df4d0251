/*
 * --header: makes sure that each {name} in the user's templates is a column. Otherwise a sheet
 * with another header would run every job with the text {name}.
 */
#pragma once

#include "batch/input/placeholder.h"

/*
 * names is the list that the templates' syntax holds, and texts has the words of the command, or
 * a path or a tag. A name that differs from its {name} only in case is given that spelling.
 * Logs its errors.
 */
int header_match_names(struct template template, const struct strings *texts,
		       struct strings *names);

/* Lists the columns for a message, with a hint at a likely mistake. The caller frees it. */
char *header_describe(const struct strings *names);
