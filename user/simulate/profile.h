/* Reads profiles from a --profiles file, or from a trace. */
#pragma once

#include "engine/profile.h"

/* A line such as {"name": "a", "step_ms": 2000, "bytes": [...]}. Returns NULL, or what is wrong. */
const char *profile_parse(const char *line, struct profile **profile);

/*
 * Lists a profile for the last attempt of each finished job, in order of submission. Logs its
 * errors.
 */
int profile_extract(struct trace_reader *reader, struct profile **first);
