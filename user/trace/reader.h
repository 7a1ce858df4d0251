/* Reads a trace, plain or gzip, whatever its name. Each function logs errors with file and line. */
#pragma once

#include "trace/format.h"

struct trace_reader;

/*
 * Opens a trace in one of the formats, a list that ends with NULL. The first call of
 * trace_reader_next() then returns the header. Close the reader also after an error.
 */
int trace_reader_open(const char *path, const struct trace_format *const *formats,
		      struct trace_reader **reader);
void trace_reader_close(struct trace_reader *reader);

const struct trace_format *trace_reader_format(const struct trace_reader *reader);

/* The reader owns line->name, which lasts until the next call. */
int trace_reader_next(struct trace_reader *reader, struct trace_line *line);

/*
 * For `replay --check`. Returns 1 if two actions differ, and then logs both with the current line
 * number. NULL stands for no action.
 */
int trace_reader_compare_actions(const struct trace_reader *reader, const void *recorded,
				 const void *replayed);
