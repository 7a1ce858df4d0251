/*
 * Checks that the rows of a sheet fit its header and the command. A row that does not fit would
 * give a job the wrong cells. `run` refuses it. `parallel` warns once, and runs it as GNU
 * parallel does. Both refuse a row that cannot be split.
 */
#pragma once

#include "batch/input/items.h"

/*
 * Checks every row that can be read in advance, and sets the sources up for rows_check_streamed().
 * Call it after items_take_header(), and before the sources are aligned or shuffled. Logs its
 * errors.
 */
int rows_check_all(struct items *items, struct column_use use);

/* Checks the row that has just been read from a pipe. Logs its errors. */
int rows_check_streamed(struct items *items);

/* Whether no cell has any text, as spreadsheets save an empty row. format is a column_format. */
bool rows_is_empty(const void *format, const char *line);
