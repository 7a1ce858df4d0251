/* Placeholders: {} {.} {/} {//} {/.}, each also with a column's number, and {#} {%} {out}. */
#pragma once

#include "base/strings.h"

struct template_values {
	const struct strings *columns; /* the columns of all the job's items, in order */
	const char *out;	       /* NULL without --output */
	uint64_t job;
	uint64_t slot; /* from 1 */
};

enum template_use {
	TEMPLATE_ITEM = 1,
	TEMPLATE_JOB = 2,
	TEMPLATE_SLOT = 4,
	TEMPLATE_OUT = 8,
};

struct template
{
	const char *text;
	bool shell;	  /* if set, ${...} is left to the shell */
	uint64_t columns; /* the most that a job can have. A higher {N} is text, as in a regex */
};

/*
 * Returns the enum template_use flags of the text's placeholders. Adds their number to *count, if
 * count is not NULL.
 */
unsigned int template_uses(struct template template, size_t *count);

/* The length of the text before its first placeholder. */
size_t template_prefix_length(struct template template);

/* Appends to words. A placeholder for several columns yields one word for each column. */
int template_expand_words(struct template template, const struct template_values *values,
			  struct strings *words);

/* Returns the expanded words joined by spaces. The caller frees the text. */
char *template_expand(struct template template, const struct template_values *values);

/*
 * Expands shell text, so that each value stays one literal word whatever quotes surround it.
 * for_show is as in shell_begin(). The caller frees the text.
 */
char *template_expand_shell(struct template template, const struct template_values *values,
			    bool for_show);
