/* Replaces the placeholders of a template, in words or in shell text. */
#pragma once

#include "batch/input/placeholder.h"
#include "batch/input/shell_scan.h"

struct template_values {
	const struct strings *columns; /* the columns of all the job's items, in order */
	const char *out;	       /* NULL without --output */
	uint64_t job;
	uint64_t slot; /* from 1 */
};

/*
 * Returns the enum template_use flags of the text's placeholders. If count is not NULL, adds the
 * number of those that expand to all the columns.
 */
unsigned int template_uses(struct template template, size_t *count);

/* Adds the columns that the text picks out to use. */
void template_note_columns(struct template template, struct column_use *use);

/* The length of the text before its first placeholder. */
size_t template_prefix_length(struct template template);

/* Whether a placeholder for all the columns has other text in its word. */
bool template_has_context(struct template template);

/* Appends the text before, between and after the placeholders. */
int template_split(struct template template, struct strings *pieces);

/* Appends to words. A placeholder for several columns yields one word for each column. */
int template_expand_words(struct template template, const struct template_values *values,
			  struct strings *words);

/* Returns the expanded words joined by spaces. The caller frees the text. */
char *template_expand(struct template template, const struct template_values *values);

/* One expansion of text that a shell reads. */
struct template_sites {
	const struct shell_site *next; /* of the template's first placeholder; it is moved on */
	const char *refusal;	       /* set if a value cannot stay text, with the reason */
};

/* As template_expand_words(), for a word that may be the code of `sh -c`. */
int template_expand_argument(struct template template, const struct template_values *values,
			     struct template_sites *sites, struct strings *words);

struct shell_script;

/* Adds shell text in which each value stays literal. pieces comes from the template's scan. */
int template_expand_shell(struct template template, const struct template_values *values,
			  const struct strings *pieces, struct template_sites *sites,
			  struct shell_script *script);
