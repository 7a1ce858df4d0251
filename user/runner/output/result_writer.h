/*
 * Delivers what attempts have produced, on a thread of its own and then the printer's.
 *
 * A result is recorded as done, then published, then printed, and only then leaves the spool. So
 * after a crash it is either not done, or recovery.c finds what is left to do.
 */
#pragma once

#include <stdatomic.h>

#include "base/worker.h"
#include "runner/job_map.h"
#include "runner/output/print.h"
#include "runner/output/state.h"

struct delivery;

struct courier {
	/* The caller fills these in. */
	const struct recipe *recipe;
	struct state *state;
	struct worker *printer;
	FILE *joblog;
	const char *joblog_path;
	bool keep_order, tag, line_buffer;

	struct worker *worker;
	struct work tail;
	atomic_int err;	      /* logged; the run cannot go on */
	atomic_uint unusable; /* jobs that succeeded, but left no result to publish */
	atomic_uint lost;     /* jobs that succeeded, but could not be recorded */

	/* The worker's: with -k, what has ended before its turn, by position */
	struct roster waiting;
	uint64_t next_position;

	/* The worker's: in the open transaction */
	struct delivery *uncommitted, **uncommitted_tail;
	size_t uncommitted_count;
	uint64_t committed_ns;
	bool journal_failed;

	/* The printer's: with --line-buffer, the attempts under way */
	struct delivery *followed;
	uint64_t printed_position;
	bool stdout_failed;
};

int courier_start(struct courier *courier);

/* With --line-buffer: an attempt is starting, and it is time to look for new lines. */
int courier_follow(struct courier *courier, const struct batch_job *job);
void courier_tail(struct courier *courier);

/* Takes the episode, and the job with ACTION_FINISH. With ACTION_REQUEUE it copies what it needs.
 */
int courier_post(struct courier *courier, struct batch_job *job, const struct action *end,
		 struct episode *episode);

void courier_post_chapter(struct courier *courier, const struct chapter *chapter);

size_t courier_backlog(struct courier *courier);

/* For when no more jobs will end: with -k, prints what comes after a gap. Says if there was any. */
bool courier_release(struct courier *courier);

void courier_finish(struct courier *courier);
