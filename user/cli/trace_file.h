/* Opens the trace that `replay` or `simulate` was given. It may be of either program. */
#pragma once

#include "daemon/trace_format.h"
#include "runner/trace_format.h"

/* As trace_reader_open(). */
static inline int trace_file_open(const char *path, struct trace_reader **reader)
{
	const struct trace_format *const formats[] = { &runner_trace_format, &daemon_trace_format,
						       NULL };

	return trace_reader_open(path, formats, reader);
}
