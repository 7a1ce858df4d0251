/* A table with a title, which can be written as text, as Markdown or as HTML. */
#pragma once

#include "base/strings.h"

#define TABLE_MAX_COLUMNS 6

enum table_style {
	TABLE_TEXT,
	TABLE_MARKDOWN,
	TABLE_HTML,
};

struct table {
	const char *title;
	const char *note; /* goes below it. Or NULL */
	/*
	 * A letter for each column: f for a figure, w for words of our own, and u for a user's
	 * text, which has been escaped by text_escape().
	 */
	const char *columns;
	struct strings cells; /* row by row, starting with the headings */
	int err;
};

/* Copies the cells. A failure is returned by table_write(). */
#define table_add(table, ...) table_add_cells(table, (const char *[]){ __VA_ARGS__, NULL })
void table_add_cells(struct table *table, const char *const *cells);

/* Writes nothing if there are only headings. Frees the cells. */
int table_write(struct table *table, enum table_style style, FILE *out);

/* Writes a user's text so that Markdown shows it as it is, in a table or outside one. */
void table_write_code(const char *text, FILE *out);
