/*
 * Recognises placeholders: {} {.} {/} {//} {/.}, each also with a column's number or name, and {#}
 * {%} {out}. GNU parallel's --plus adds more.
 */
#pragma once

#include "base/strings.h"

enum template_use {
	TEMPLATE_ITEM = 1,
	TEMPLATE_JOB = 2,
	TEMPLATE_SLOT = 4,
	TEMPLATE_OUT = 8,
	TEMPLATE_COLUMN = 16, /* comes with TEMPLATE_ITEM */
};

/* The placeholders that a flag can give another spelling, as -I does for the first. */
enum spelling {
	SPELLING_ITEM,
	SPELLING_NO_EXTENSION,
	SPELLING_BASE,
	SPELLING_FOLDER,
	SPELLING_BASE_NO_EXTENSION,
	SPELLING_JOB,
	SPELLING_SLOT,
	SPELLINGS,
};

struct template_syntax {
	const char *spellings[SPELLINGS]; /* NULL for the usual one */
	struct strings names;		  /* of the columns, from --header */
	bool is_gnu;			  /* {out} is text, and {0} is {} */
	bool has_plus;
};

struct template
{
	const char *text;
	bool shell;	  /* if set, ${...} is left to the shell */
	uint64_t columns; /* the most that a job can have. A higher {N} is text, as in a regex */
	const struct template_syntax *syntax; /* or NULL */
	bool repeats_context; /* the word around a placeholder is repeated for each column (-X) */
	bool quotes_values;   /* for GNU parallel's command lines */
};

struct placeholder {
	enum template_use use; /* 0 if the text is not a placeholder */
	const char *form;      /* the usual text after the brace and the column */
	size_t length;
	long column; /* counts from 1, or from -1 for the last; 0 means all */
	bool is_named;
};

/* What templates ask of an item's columns. */
struct column_use {
	size_t last; /* the highest column that is picked out, or 0 */
	bool has_names;
};

/* Finds the next placeholder from text on, or the end of the text. */
const char *placeholder_find(struct template template, const char *text,
			     struct placeholder *placeholder);

/* Applies the placeholder's form to a column. The caller frees the result. */
char *placeholder_value(struct placeholder placeholder, const char *column);

/* Finds what GNU parallel would replace and we cannot. Returns its start and length, or NULL. */
const char *placeholder_find_unsupported(struct template template, int *length);
