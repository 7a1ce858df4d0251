/*
 * Decides which jobs --resume skips. `run` goes by what a job is, which the journal knows as its
 * items' identities. `parallel` goes by the job's number, as GNU parallel does.
 */
#pragma once

#include "batch/input/job.h"
#include "journal/history.h"

struct resume {
	/* The caller fills these in. */
	struct history history;
	bool by_identity;
	bool reruns_missing; /* a job whose output has been deleted is not done */

	uint64_t *done_numbers;
	size_t done_count;
	bool is_unsorted;
	uint64_t missing_items; /* skipped although their output is gone */
	char *first_missing;
};

/* Adds to the item's identity whatever else makes its job differ from one with the same text. */
void resume_identify_item(const struct job_spec *job_spec, struct item *item);

/* The same for the items of a chunk that is never split. */
void resume_identify_chunk(struct item *items);

/* What is known of the item from earlier runs, or NULL. */
struct history_entry *resume_find(const struct resume *resume, const struct item *item);

/* Whether to skip this list of items. Each copy that was done earlier is skipped only once. */
bool resume_take_done(struct resume *resume, const struct job_spec *job_spec,
		      const struct item *items);

int resume_mark_number(struct resume *resume, uint64_t number);
bool resume_has_number(struct resume *resume, uint64_t number);

/* Logs one line if any skipped job's output is gone. */
void resume_log_missing(const struct resume *resume);

void resume_free(struct resume *resume);
