/* Searches a command's arguments. Patterns are those of the shell, with extglob. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

static inline bool arguments_match(const char *pattern, const char *word)
{
	return !fnmatch(pattern, word, FNM_EXTMATCH);
}

/* The word after the last `flag`, or NULL. */
static inline const char *arguments_value(char *const *argv, const char *flag)
{
	const char *value = NULL;

	for (argv++; argv[0] && argv[1]; argv++) {
		if (!strcmp(*argv, flag))
			value = argv[1];
	}
	return value;
}

/* The first argument that matches, or NULL. */
static inline const char *arguments_find(char *const *argv, const char *pattern)
{
	for (argv++; *argv; argv++) {
		if (arguments_match(pattern, *argv))
			return *argv;
	}
	return NULL;
}
