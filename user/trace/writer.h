/*
 * Writes a trace, through gzip if its name ends in .gz. The writing happens on a thread of its own,
 * so a slow disk delays no decision.
 */
#pragma once

#include "trace/format.h"

struct trace_writer;

/*
 * With limit_bytes above 0 the trace rolls over: an existing file, and later each file that has
 * reached half the limit, is renamed to PATH.1. The new file starts at the next header.
 */
int trace_writer_open(const struct trace_format *format, const char *path, uint64_t limit_bytes,
		      struct trace_writer **writer);

/* Returns true once each time that a rolling trace needs a header to start its next file. */
bool trace_writer_wants_header(struct trace_writer *writer);

/* Returns the error that ended the writing, but only once. Otherwise returns 0. */
int trace_writer_take_error(struct trace_writer *writer);

/* Whether this many more records can wait for the disk, without ending the trace. */
bool trace_writer_has_room(struct trace_writer *writer, size_t records);

/* Copies body and name. Does nothing if writer is NULL. */
void trace_writer_add(struct trace_writer *writer, enum record_type type, const void *body,
		      const char *name);

/* Adds the end record, and returns the first error of the whole trace. */
int trace_writer_close(struct trace_writer *writer);
