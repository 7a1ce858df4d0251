/*
 * The --state folder. It holds a journal for each command and working folder, a folder for each run
 * that still has spooled output, and one lock file. Each shard has its own state folder inside it.
 */
#pragma once

#include "state/records.h"
#include "state/shard.h"

struct state {
	struct journal *journal;
	uint64_t key; /* names the journal */
	char *working_folder;
	char *spool_folder; /* for this run */
	int lock_fd;	    /* the locks are held while any process has this open */
	bool undelivered;   /* the spool may still hold results of this run */
	/* as in the request. Nobody will read the journal, so it gets no results */
	bool is_temporary;
	bool is_alone;		/* no other run of this command was alive at the start */
	bool discarded_results; /* this run has deleted unpublished results of an earlier run */
};

struct state_request {
	const char *folder;
	uint64_t key;	   /* names the command's journal, so it must never change */
	const char *title; /* how reports show the command */
	/*
	 * Optional. Deals with the spooled output of earlier runs, whose folders start with prefix.
	 * Returns whether it has deleted finished results, or a logged error.
	 */
	int (*recover)(void *context, struct journal *journal, const char *prefix);
	void *context;
	/* Two runs of one command may overlap only if their items differ. */
	uint64_t items_identity;
	bool resume;
	bool is_temporary; /* the folder is this run's own, so it gets no journal file */
	struct run_info info;
};

/* Returns the shard's state folder, or a copy of folder without --shard. The caller frees it. */
char *state_shard_folder(const char *folder, struct shard shard);

/* These parse the name of a shard's folder, and of a journal. They return false for other names. */
bool state_parse_shard(const char *name, struct shard *shard);
bool state_parse_journal(const char *name, uint64_t *key);

/*
 * Creates the folder, and checks that it can be written and is no other user's. This and the next
 * two log their errors.
 */
int state_create(const char *folder);

/* Takes the locks, recovers what earlier runs have left, and records the start of a run. */
int state_open(const struct state_request *request, struct state *state, struct history *history);

/* Reads the history without changing anything, for --dry-run. */
int state_read_history(const struct state_request *request, struct history *history);

/* The path of the journal of the command with this key. The caller frees it. */
char *state_journal_path(const char *folder, uint64_t key);

/* Whether a run of the command with this key is using the folder now. */
bool state_is_in_use(const char *folder, uint64_t key);

void state_close(struct state *state);
