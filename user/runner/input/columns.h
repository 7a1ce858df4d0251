/* --colsep and --trim: turn a line into the columns of an item. */
#pragma once

#include <regex.h>

#include "base/strings.h"

struct column_format {
	bool splits;
	regex_t separator;
	bool trims_left, trims_right;
};

/* Logs its errors. */
int columns_set_separator(struct column_format *format, const char *pattern);
void columns_free(struct column_format *format);

int columns_add(const struct column_format *format, const char *line, struct strings *columns);
