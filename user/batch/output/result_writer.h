/*
 * Records, publishes and prints the results of attempts. Its worker thread does the first two
 * steps, and the printer's thread does the third.
 *
 * A result is recorded as done, then published, then printed, and only then removed from the spool.
 * So after a crash, either the job counts as not done, or recovery.c can finish the remaining
 * steps.
 */
#pragma once

#include <stdatomic.h>

#include "base/worker.h"
#include "batch/output/joblog.h"
#include "batch/output/journal_records.h"
#include "batch/output/print.h"
#include "engine/job_map.h"
#include "state/state.h"

struct delivery;

struct result_writer {
	/* The caller fills these in. */
	const struct job_spec *job_spec;
	struct state *state;
	struct worker *printer;
	const struct items *items;
	struct joblog joblog;
	struct strings
		own_paths; /* from paths_resolve(): files and folders that no result may replace */
	bool keep_order, line_buffer;

	struct worker *worker;
	struct work tail;
	uint64_t began_at_ns; /* since 1970, by the clock of file times */
	atomic_uint held_fds;
	atomic_bool joblog_failed;
	atomic_int err;	      /* a logged error that ends the run */
	atomic_uint unusable; /* jobs that succeeded, but left no result to publish */
	atomic_uint lost;     /* jobs that succeeded, but could not be recorded or printed */

	/* Used by the worker, for -k: results that ended before their turn, by position. */
	struct job_map waiting;
	uint64_t next_position;

	/* Used by the worker: the results in the open transaction. */
	struct delivery *uncommitted, **uncommitted_tail;
	size_t uncommitted_count;
	uint64_t committed_ns;
	bool journal_failed;

	/* Used by the printer, for --line-buffer: the running attempts. */
	struct delivery *followed;
	uint64_t printed_position;
	bool stdout_failed;
};

int result_writer_start(struct result_writer *result_writer);

/* For --line-buffer. Call the first when an attempt starts, and the second to print new lines. */
int result_writer_follow(struct result_writer *result_writer, const struct batch_job *job);
void result_writer_tail(struct result_writer *result_writer);

/*
 * Queues an attempt's result, and takes ownership of attempt_stats. With ACTION_FINISH it also
 * takes ownership of job. With ACTION_REQUEUE it copies what it needs.
 */
int result_writer_post(struct result_writer *result_writer, struct batch_job *job,
		       const struct action *end, struct attempt_stats *attempt_stats);

void result_writer_post_flush(struct result_writer *result_writer, const struct stats_flush *flush);

size_t result_writer_backlog(struct result_writer *result_writer);

/*
 * Call when no more jobs will end. With -k, prints the next results that wait for a job that never
 * finished. Returns true if there were any.
 */
bool result_writer_release(struct result_writer *result_writer);

void result_writer_finish(struct result_writer *result_writer);
