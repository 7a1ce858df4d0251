/* Supplies a simulation with profiles, from a trace or from a --profiles file. */
#pragma once

#include "simulate/profile.h"

/* A zeroed source is empty. Every function logs its errors. */
struct profile_source {
	struct profile *list; /* from a trace */
	FILE *file;
	const char *path;
	char *line;
	uint64_t line_number;
};

/* Reads a runner's whole trace, and sets config to the recorded settings. */
int profile_source_read_trace(struct profile_source *source, struct trace_reader *reader,
			      struct policy_config *config);

/* Opens a file with one profile on each line. "-" is stdin. */
int profile_source_open_file(struct profile_source *source, const char *path);

/* The `next` callback of struct simulation. context is the source. */
int profile_source_next(void *context, struct profile **profile);

void profile_source_close(struct profile_source *source);
