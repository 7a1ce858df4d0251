/*
 * Reads shell text far enough to tell which quotes surround each placeholder, and whether a second
 * shell will read that text again, as after trap, eval, sh -c or ssh. It accepts any text: syntax
 * errors are left to the shell.
 */
#pragma once

#include "base/strings.h"

#define SHELL_MAX_LEVELS 4

enum shell_quoting {
	SHELL_BARE,
	SHELL_DOUBLE_QUOTES,
	SHELL_SINGLE_QUOTES,
	SHELL_DOLLAR_QUOTES, /* $'...' */
	SHELL_HERE_DOCUMENT,
	SHELL_ARITHMETIC,
};

/* Where one placeholder stands. */
struct shell_site {
	/* For the job's own shell, and then for each shell that reads the text again. */
	enum shell_quoting quoting[SHELL_MAX_LEVELS];
	unsigned int levels;
	bool needs_quotes;	/* even for a plain value, as in $x{} or {}> */
	const char *plain_only; /* if set, why only a plain value can stay text here */
};

struct shell_scan {
	/*
	 * The text around the placeholders, so one more string than there are sites. It is changed
	 * where a variable could not be expanded: in a quoted here-document, and after a backslash.
	 */
	struct strings pieces;
	struct shell_site *sites;
	size_t site_count;
	struct strings programs; /* the first word of each command */
	const char *bashism; /* if set, syntax of bash that sh silently takes for something else */
	const char *problem; /* if set, why no value can be put in this text */
};

/*
 * pieces is the text before, between and after the placeholders. knows_bashisms is false for dash.
 * Free the scan even after an error, which can only be -ENOMEM.
 */
int shell_scan(const struct strings *pieces, bool knows_bashisms, struct shell_scan *scan);
void shell_scan_free(struct shell_scan *scan);

/* Whether the last part of path is the name of a shell with POSIX's syntax. */
bool shell_is_posix(const char *path);
