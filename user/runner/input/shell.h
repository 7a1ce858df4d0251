/*
 * Builds a script from the user's shell text and values that must stay text.
 *
 * A value is assigned to a variable at the top, and the text refers to that. So even if the quotes
 * around a placeholder were misjudged, the shell would never read the value as code.
 */
#pragma once

#include "base/util.h"

struct shell_script {
	FILE *head, *body;
	char *head_text, *body_text;
	size_t head_size, body_size;
	unsigned int variables;

	/* the quotes, parentheses or comment that the text is inside, innermost last */
	char open[64];
	size_t depth;
	char previous;
	bool escaped;
	bool for_show;
};

/* for_show quotes values in place. That reads better, but is not to be run. */
int shell_begin(struct shell_script *script, bool for_show);

void shell_add_code(struct shell_script *script, const char *code, size_t length);
void shell_add_value(struct shell_script *script, const char *value);

/* Returns the script, allocated. Call it even if shell_begin() failed. */
char *shell_end(struct shell_script *script);
