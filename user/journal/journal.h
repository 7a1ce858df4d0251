/*
 * The journal: an SQLite file with the runs, items and attempts of one command. Only this folder
 * uses SQLite. One thread at a time may use a journal. Every function logs its own errors.
 */
#pragma once

#include "base/strings.h"
#include "journal/history.h"
#include "journal/records.h"

#define JOURNAL_VERSION 3

struct journal;

/*
 * Creates a missing file and upgrades an old one, unless read_only is set. A journal that is
 * damaged, or is from a newer version, gives an error and is not changed. The path "" gives a
 * temporary journal. Close the journal even after an error.
 */
int journal_open(const char *path, bool read_only, struct journal **journal);
void journal_close(struct journal *journal);

/* Whether the file was deleted during the run. That is logged once, and nothing is stored. */
bool journal_is_gone(const struct journal *journal);

/*
 * A journal belongs to one working folder. It is the same folder if either path is the same, so a
 * tree can be moved with its state, and the state can be moved alone.
 */
struct journal_folder {
	const char *path;
	const char *relative_path; /* from the state folder */
};

/* Takes the folder if the journal has none, and notes its new path if it has moved. */
int journal_adopt_folder(struct journal *journal, const struct journal_folder *folder);

/*
 * Sets *other to the journal's folder if that is a different one, or to NULL. The caller frees it.
 */
int journal_check_folder(struct journal *journal, const struct journal_folder *folder,
			 char **other);

/* Call it before journal_begin_run(). With is_gone NULL, no output is checked. */
int journal_read_history(struct journal *journal, history_file_check *is_gone,
			 struct history *history);

/* Returns the run's number. Everything that is added afterwards belongs to this run. */
int64_t journal_begin_run(struct journal *journal, const struct journal_run *run);

/*
 * cut_short: some item of the input was never run to its end. discarded_results: this run has
 * deleted unpublished results of an earlier run, so --resume must not rely on that run.
 */
int journal_end_run(struct journal *journal, bool cut_short, bool discarded_results);

/*
 * Removes this run, which has passed with no attempts, if the one before it has more to tell. That
 * must have passed too, and unless is_trivial is set, must have had attempts for the same command.
 */
int journal_forget_run(struct journal *journal, bool is_trivial);

/* Each of these begins a transaction if none is open. journal_commit() ends it. */
int journal_add_attempt(struct journal *journal, const struct journal_attempt *attempt);
int journal_add_item(struct journal *journal, const struct journal_item *item);
int journal_add_failure(struct journal *journal, const struct journal_failure *failure);
int journal_drop_failures(struct journal *journal); /* of this run */
int journal_add_outcome(struct journal *journal, const struct journal_outcome *outcome);
int journal_add_span(struct journal *journal, const struct journal_span *span);
int journal_set_bottleneck(struct journal *journal, const struct journal_bottleneck *bottleneck);

enum journal_claim {
	JOURNAL_CLAIMED,
	JOURNAL_TAKEN_IN_RUN,
	JOURNAL_TAKEN_EARLIER, /* by a job that --resume counts as done. Only with spares_earlier */
};

/* Records that a job of this run publishes to real_path. Returns an enum journal_claim. */
int journal_claim_output(struct journal *journal, const char *real_path, bool spares_earlier);

/*
 * A row of --joblog is kept here from its job's commit until it has been written, so that no crash
 * loses it. journal_end_run() drops the run's rows.
 */
int journal_add_joblog_row(struct journal *journal, const char *row);
int journal_drop_joblog_rows(struct journal *journal, bool of_all_runs);
int journal_read_joblog_rows(struct journal *journal, struct strings *rows);

/* These undo a recorded success, for a result that could not be published after all. */
int journal_retract_attempt(struct journal *journal, uint64_t job, uint64_t attempt);
int journal_retract_item(struct journal *journal, uint64_t key);
int journal_retract_joblog_row(struct journal *journal, const char *row);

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
	int (*failure)(void *context, const struct journal_failure *failure); /* by number */
	int (*span)(void *context, const struct journal_span *span);	      /* oldest first */
	int (*bottleneck)(void *context, const struct journal_bottleneck *bottleneck);
	void *context;
};

/*
 * With details, visits the runs that the newest run has resumed, and then the newest run. Without
 * details, visits only the newest run, and none of its other rows.
 */
int journal_read_runs(struct journal *journal, bool details, const struct journal_visitor *visitor);
