/* Past runs, read from the journal for a report. Their text is already escaped. */
#pragma once

#include "state/records.h"
#include "state/shard.h"

struct past_attempt {
	char *name;
	uint64_t position, items, slot;
	struct interval time;
	uint64_t duration_ns; /* without its pauses */
	uint64_t cpu_ns, peak_bytes, cap_bytes;
	uint64_t input_bytes; /* UINT64_MAX if its items name no file */
	enum reason reason;
	bool last, after_split;
	struct observation request;
	struct profile_step *steps;
	struct interval *pauses;
	size_t step_count, pause_count;
};

struct past_failure {
	char *name, *command, *problem; /* the last two may be "" */
	char *stack;			/* as in stack_frames.h */
	struct strings items, stderr_lines;
	enum reason reason;
	uint64_t number, status, duration_ns, peak_bytes, cap_bytes;
};

struct past_run {
	uint64_t id;
	char *command, *host;
	uint64_t started_at_ns; /* since 1970 */
	uint64_t wall_ns;
	bool ended, cut_short;
	struct run_info info;
	struct journal_outcome outcome;

	struct past_attempt *attempts; /* by when a step became ready, by position, and by start */
	struct span *spans;
	struct past_failure *failures; /* those that no later run has resumed */
	size_t attempt_count, span_count, failure_count;
	struct bottleneck_time bottleneck_times[BOTTLENECKS];

	/* These do not come from the journal. */
	uint64_t key; /* of the command */
	struct shard shard;
	bool running;
};

struct past_runs {
	struct past_run *all;
	size_t count;
};

/*
 * Appends to runs from the journal of the command with this key, as journal_read_runs() selects
 * them. The caller frees what was appended, even after an error. Logs its errors.
 */
int past_runs_read(const char *folder, uint64_t key, bool details, struct past_runs *runs);

/* Frees the run's members, but not the run. */
void past_run_free(struct past_run *run);
