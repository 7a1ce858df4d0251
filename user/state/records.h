/*
 * Turns the engine's runs, attempts and statistics into the journal's plain records, and stores
 * them. report/past.c converts them back. Every function logs its errors.
 */
#pragma once

#include "engine/run_stats.h"
#include "journal/journal.h"

/* What is known about a run when it starts. */
struct run_info {
	struct policy_config config;
	uint64_t cpus;	/* how many the run may use */
	uint64_t items; /* including those that it will skip. UINT64_MAX if not known */
};

/* Returns the run's number. */
int64_t records_begin_run(struct journal *journal, const char *command, bool resume,
			  const struct run_info *info);

/*
 * These leave the transaction open. `attempt` and `failure` have what only the client knows, and
 * the rest is filled in from the job's OBSERVED_SUBMIT, its last action, and its statistics, which
 * may be NULL. stderr_fd may be -1.
 */
int records_add_attempt(struct journal *journal, struct journal_attempt attempt,
			const struct observation *submit, const struct action *end,
			const struct attempt_stats *stats);
int records_add_failure(struct journal *journal, struct journal_failure failure,
			const struct action *end, struct attempt_stats *stats, int stderr_fd);
int records_add_stats(struct journal *journal, const struct stats_flush *flush);
