/*
 * The journal of one command: its runs, items and attempts. Only the journal's files know SQLite.
 * One thread at a time may use it. Every function logs its own errors, with the file's name.
 */
#pragma once

#include "journal/history.h"
#include "runner/input/job.h"
#include "runner/policy/action.h"

#define JOURNAL_VERSION 1

struct journal;

/* What is known of a run as it begins. */
struct run_facts {
	struct policy_config config;
	uint64_t cpus;	/* that it may use */
	uint64_t items; /* with those that it will skip; UINT64_MAX if not known */
};

/* Creates it if need be, unless it is only to be read. A damaged or newer one is left untouched. */
int journal_open(const char *path, bool read_only, struct journal **journal);
void journal_close(struct journal *journal);

int journal_read_history(struct journal *journal, struct history *history);

/* Returns the run's number. */
int64_t journal_begin_run(struct journal *journal, const char *command, bool resume,
			  const struct run_facts *facts);

/* cut_short: some item of the input has not had its turn. forgot is as in struct state. */
int journal_end_run(struct journal *journal, bool cut_short, bool forgot);

/* Adds to the open transaction, or begins one. */
int journal_add_flush(struct journal *journal, const struct stats_flush *flush);

/*
 * Adds to the open transaction, or begins one. job->items count as done if the reason is
 * REASON_DONE.
 */
int journal_add_attempt(struct journal *journal, const struct batch_job *job,
			const struct action *end, const char *tag);

/* Returns 1 if this run has claimed that path before. */
int journal_claim_output(struct journal *journal, const char *path);

/* Takes back a success whose result could not be published after all. */
int journal_retract(struct journal *journal, const struct batch_job *job, const struct action *end);

int journal_commit(struct journal *journal);

/*
 * The path and the tag of an attempt that succeeded, each allocated or NULL. -ENOENT, unlogged, for
 * any other.
 */
int journal_find_success(struct journal *journal, uint64_t run, uint64_t job, uint64_t attempt,
			 char **path, char **tag);
