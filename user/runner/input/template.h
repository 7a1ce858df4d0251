/* Placeholders: {} {.} {/} {//} {/.}, each also with a column's number, and {#} {%} {out}. */
#pragma once

#include "base/strings.h"

struct template_values {
	const struct strings *columns; /* of all the job's items, one after the other */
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
	bool shell;	  /* then ${...} is the shell's */
	uint64_t columns; /* the most that a job can have. {2} beyond that is text, as in a regex */
};

/*
 * Which kinds of placeholder the text holds. count, if not NULL, is raised by how many there are.
 */
unsigned int template_uses(struct template template, size_t *count);

/* How much of the text comes before its first placeholder. */
size_t template_prefix_length(struct template template);

/* Adds to words. A placeholder that stands for several columns makes a word of each. */
int template_expand_words(struct template template, const struct template_values *values,
			  struct strings *words);

/* Those words with spaces between. Allocated. */
char *template_expand(struct template template, const struct template_values *values);

/*
 * In shell text a value stays one word of plain text, inside any quotes or none. for_show gives a
 * form that is easier to read, but is not run. Allocated.
 */
char *template_expand_shell(struct template template, const struct template_values *values,
			    bool for_show);
