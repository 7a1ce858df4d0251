/*
 * The journal: an SQLite file with the runs, items and attempts of one command. Only this folder
 * uses SQLite. One thread at a time may use a journal. Every function logs its own errors.
 */
#pragma once

#include "journal/history.h"
#include "journal/records.h"

#define JOURNAL_VERSION 1

struct journal;

/*
 * Creates a missing file, unless read_only is set. A journal that is damaged, or is from a newer
 * version, gives an error and is not changed. Close the journal even after an error.
 */
int journal_open(const char *path, bool read_only, struct journal **journal);
void journal_close(struct journal *journal);

int journal_read_history(struct journal *journal, struct history *history);

/* Returns the run's number. Everything that is added afterwards belongs to this run. */
int64_t journal_begin_run(struct journal *journal, const struct journal_run *run);

/*
 * cut_short: some item of the input was never run to its end. discarded_results: this run has
 * deleted unpublished results of an earlier run, so --resume must not rely on that run.
 */
int journal_end_run(struct journal *journal, bool cut_short, bool discarded_results);

/* Each of these begins a transaction if none is open. journal_commit() ends it. */
int journal_add_attempt(struct journal *journal, const struct journal_attempt *attempt);
int journal_add_item(struct journal *journal, const struct journal_item *item);
int journal_add_span(struct journal *journal, const struct journal_span *span);
int journal_set_bottleneck(struct journal *journal, const struct journal_bottleneck *bottleneck);

/* Records that a job of this run publishes to path. Returns 1 if another job already does. */
int journal_claim_output(struct journal *journal, const char *path);

/* These undo a recorded success, for a result that could not be published after all. */
int journal_retract_attempt(struct journal *journal, uint64_t job, uint64_t attempt);
int journal_retract_item(struct journal *journal, uint64_t key);

int journal_commit(struct journal *journal);

/*
 * Finds the output path and the tag of a successful attempt. Each is allocated, or NULL. Returns
 * -ENOENT, without logging, if the attempt is not recorded as successful.
 */
int journal_find_success(struct journal *journal, uint64_t run, uint64_t job, uint64_t attempt,
			 char **path, char **tag);

/*
 * Callbacks for journal_read_runs(). Each returns 0, -ENOMEM, or -EBADMSG for an invalid record.
 * A record's text and blobs are valid only during the call.
 */
struct journal_visitor {
	int (*run)(void *context, const struct journal_run *run);
	/* With details, these get the rows of the run that was visited last. */
	int (*attempt)(void *context, const struct journal_attempt *attempt);
	int (*span)(void *context, const struct journal_span *span); /* oldest first */
	int (*bottleneck)(void *context, const struct journal_bottleneck *bottleneck);
	void *context;
};

/*
 * With details, visits the runs that the newest run has resumed, and then the newest run. Without
 * details, visits only the newest run, and none of its other rows.
 */
int journal_read_runs(struct journal *journal, bool details, const struct journal_visitor *visitor);
