/*
 * Builds a shell script from the user's text and from values that must never run as code.
 *
 * Each value is assigned to a variable at the top of the script, and the text refers to the
 * variable. So a value stays data even if we misjudge the quotes around its placeholder.
 */
#pragma once

#include "base/util.h"

struct shell_script {
	FILE *head, *body;
	char *head_text, *body_text;
	size_t head_size, body_size;
	unsigned int variables;

	/* A stack of the quotes, parentheses and comment that are open at this point. */
	char open[64];
	size_t depth;
	char previous;
	bool escaped;
	bool for_show;
};

/*
 * With for_show, values are quoted in place. Such a script is easier to read, but must not be run.
 */
int shell_begin(struct shell_script *script, bool for_show);

void shell_add_code(struct shell_script *script, const char *code, size_t length);
void shell_add_value(struct shell_script *script, const char *value);

/* Returns the script, which the caller frees. Call this even if shell_begin() failed. */
char *shell_end(struct shell_script *script);
