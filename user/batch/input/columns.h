/* --colsep, --csv and --trim: turn a line into the columns of an item. */
#pragma once

#include "base/strings.h"
#include "batch/input/pattern.h"

struct column_format {
	struct pattern *separator; /* --colsep without --csv, or NULL */
	char csv_separator;	   /* 0 without --csv */
	bool trims_left, trims_right;
};

static inline bool columns_are_split(const struct column_format *format)
{
	return format->separator || format->csv_separator;
}

/* Each takes the text of --colsep, and logs its errors. */
int columns_set_pattern(struct column_format *format, const char *pattern);
int columns_set_csv(struct column_format *format, const char *separator);

/* Appends the line's columns. Logs nothing: columns_explain() has the text for an error. */
int columns_add(const struct column_format *format, const char *line, struct strings *columns);
const char *columns_explain(int err);
