/* Runs as the journal remembers them, for a report. Their text has been escaped. */
#pragma once

#include "journal/journal.h"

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

struct past_run {
	uint64_t id;
	char *command, *host;
	uint64_t started_at_ns; /* since 1970 */
	uint64_t wall_ns;
	bool ended, cut_short;
	struct run_facts facts;

	struct past_attempt *attempts; /* in the order of their items, and then of time */
	struct span *spans;
	size_t attempt_count, span_count;
	struct limited limited[LIMITERS];

	/* The journal does not know these. */
	uint64_t key; /* of the command */
	struct shard shard;
	bool running;
};

struct past_runs {
	struct past_run *all;
	size_t count;
};

/*
 * Adds the runs that the newest one has resumed, and then that one. Without details it adds only
 * the newest, with no attempts and no spans. What it has added stays, even after an error. Logs.
 */
int journal_read_past(struct journal *journal, bool details, struct past_runs *runs);

/* Frees what it points to. */
void past_run_free(struct past_run *run);
