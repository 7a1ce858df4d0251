/*
 * Turns the runner's runs, attempts and statistics into the journal's plain records, and stores
 * them. report/past.c converts them back. Every function logs its errors.
 */
#pragma once

#include "batch/input/job.h"
#include "engine/policy/policy.h"
#include "journal/journal.h"

/* What is known about a run when it starts. */
struct run_info {
	struct policy_config config;
	uint64_t cpus;	/* how many the run may use */
	uint64_t items; /* including those that it will skip. UINT64_MAX if not known */
};

/* Returns the run's number. */
int64_t journal_records_begin_run(struct journal *journal, const char *command, bool resume,
				  const struct run_info *info);

/*
 * These three leave the transaction open. If the attempt was the job's last, its items are stored
 * too, and they count as done if end->reason is REASON_DONE.
 */
int journal_records_add_attempt(struct journal *journal, const struct batch_job *job,
				const struct action *end, const char *tag, const char *real_path);
int journal_records_add_failure(struct journal *journal, const struct job_spec *job_spec,
				const struct batch_job *job, const struct action *end);
int journal_records_add_stats(struct journal *journal, const struct stats_flush *flush);

/* Undoes a recorded success whose result could not be published. */
int journal_records_retract(struct journal *journal, const struct batch_job *job,
			    const struct action *end);
