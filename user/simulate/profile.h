/* Reads profiles from a --profiles file, or from a trace. */
#pragma once

#include "runner/output/profile.h"

/* A line such as {"name": "a", "step_ms": 2000, "bytes": [...]}. Returns NULL, or what is wrong. */
const char *profile_parse(const char *line, struct profile **profile);

/*
 * The last attempt of each job that a trace has finished, as a list in the order of submission.
 * Logs.
 */
int profile_extract(struct trace_reader *reader, struct profile **first);
