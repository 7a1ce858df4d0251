/*
 * The --state folder. For each command it holds a journal, and a folder of spooled output for each
 * run that has some left. One more file holds the locks. Each shard has such a folder inside it.
 */
#pragma once

#include "runner/output/journal_records.h"

struct state {
	struct journal *journal;
	char *spool_folder;	/* this run's */
	int lock_fd;		/* the locks last while any process has this open */
	bool undelivered;	/* the spool may hold results of this one */
	bool discarded_results; /* results of an earlier run were discarded, so that run no longer
				   counts */
};

struct state_request {
	const char *folder;
	const struct job_spec *job_spec;
	/* the same command may run twice at once, but not on the same items */
	uint64_t items_identity;
	bool resume;
	struct run_info info;
};

/* The folder that a shard has to itself, or a copy of the name if there are none. Allocated. */
char *state_shard_folder(const char *folder, struct shard shard);

/* Whether this is the name of a shard's folder, or of a journal, and if so of which. */
bool state_parse_shard(const char *name, struct shard *shard);
bool state_parse_journal(const char *name, uint64_t *key);

/* Creates the folder, and checks that it can be written. All of these log. */
int state_create(const char *folder);

/* Takes the locks, deals with what earlier runs have left, and begins a run. */
int state_open(const struct state_request *request, struct state *state, struct history *history);

/* Only looks, for --dry-run. */
int state_read_history(const struct state_request *request, struct history *history);

/* The path of the journal of the command with this key. The caller frees it. */
char *state_journal_path(const char *folder, uint64_t key);

/* Whether a run of the command with this key is using the folder now. */
bool state_is_in_use(const char *folder, uint64_t key);

void state_close(struct state *state);
