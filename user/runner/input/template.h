/* Placeholders: {} {.} {/} {//} {/.}, each also with a 1 after the brace, and {#} {%} {out}. */
#pragma once

#include "base/util.h"

struct template_values {
	const char *item;
	const char *out; /* NULL without --output */
	uint64_t job;
	uint64_t slot; /* from 1 */
};

enum template_use {
	TEMPLATE_ITEM = 1,
	TEMPLATE_JOB = 2,
	TEMPLATE_SLOT = 4,
	TEMPLATE_OUT = 8,
};

/* Which kinds of placeholder the text holds. In shell text, ${...} is the shell's. */
unsigned int template_uses(const char *text, bool shell);

/* How much of the text comes before its first placeholder. */
size_t template_prefix_length(const char *text);

/* Both allocate. In shell text a value stays one word of plain text, inside any quotes or none. */
char *template_expand(const char *text, const struct template_values *values);
char *template_expand_shell(const char *text, const struct template_values *values);
