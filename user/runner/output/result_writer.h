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

struct result_writer {
	/* The caller fills these in. */
	const struct job_spec *job_spec;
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
	struct job_map waiting;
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

int result_writer_start(struct result_writer *result_writer);

/* With --line-buffer: an attempt is starting, and it is time to look for new lines. */
int result_writer_follow(struct result_writer *result_writer, const struct batch_job *job);
void result_writer_tail(struct result_writer *result_writer);

/* Takes the attempt_stats, and the job with ACTION_FINISH. With ACTION_REQUEUE it copies what it
 * needs.
 */
int result_writer_post(struct result_writer *result_writer, struct batch_job *job,
		       const struct action *end, struct attempt_stats *attempt_stats);

void result_writer_post_flush(struct result_writer *result_writer, const struct stats_flush *flush);

size_t result_writer_backlog(struct result_writer *result_writer);

/* For when no more jobs will end: with -k, prints what comes after a gap. Says if there was any. */
bool result_writer_release(struct result_writer *result_writer);

void result_writer_finish(struct result_writer *result_writer);
