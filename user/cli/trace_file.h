/* Opens a trace of either program, for `replay` and `simulate`. */
#pragma once

#include "daemon/trace_format.h"
#include "engine/trace_format.h"

/* Calls trace_reader_open() with both formats. */
static inline int trace_file_open(const char *path, struct trace_reader **reader)
{
	const struct trace_format *const formats[] = { &runner_trace_format, &daemon_trace_format,
						       NULL };

	return trace_reader_open(path, formats, reader);
}
