/*
 * Builds a shell script from the user's text and from values that must never run as code.
 *
 * Each value is passed as an argument and assigned to a variable, and the text refers to the
 * variable. So a value stays data even if the scan has misjudged the quotes around it.
 */
#pragma once

#include "batch/input/shell_scan.h"

struct shell_script {
	FILE *body;
	char *body_text;
	size_t body_size;
	struct strings values;
	size_t value_count;
	bool for_show;
	int err;
};

/*
 * With for_show, values are quoted in place. Such a script is easier to read, but is never run.
 */
int shell_begin(struct shell_script *script, bool for_show);

void shell_add_code(struct shell_script *script, const char *code);
void shell_add_value(struct shell_script *script, const struct shell_site *site, const char *value);

/*
 * Appends the script to arguments. Unless it is for show, $0 and the values follow. Call this even
 * if shell_begin() failed.
 */
int shell_end(struct shell_script *script, const char *shell, struct strings *arguments);

/* Whether the value means the same to a shell with and without quotes. */
bool shell_is_plain(const char *value);

/* Quotes a value, unless it is plain. The caller frees the result of both. */
char *shell_quote(const char *value);

/* Quotes a value for the shells that read the site's text again, if there are any. */
char *shell_quote_for_later_shells(const struct shell_site *site, const char *value);
