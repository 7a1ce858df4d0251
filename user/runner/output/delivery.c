/* The part of the result writer that runs on the printer's thread. */
#include "runner/output/delivery.h"

#include <stddef.h>

#include "base/log.h"
#include "runner/process/spool.h"

struct delivery *delivery_new(struct result_writer *result_writer, struct batch_job *job)
{
	struct delivery *delivery = job ? calloc(1, sizeof(*delivery)) : NULL;

	if (!delivery) {
		batch_job_free(job);
		return NULL;
	}

	delivery->result_writer = result_writer;
	delivery->job = job;
	delivery->printout.stem = job->spool;
	return delivery;
}

static void delivery_free(struct delivery *delivery)
{
	batch_job_free(delivery->job);
	free(delivery->tag);
	free(delivery);
}

static void delivery_check_stdout(struct result_writer *result_writer, int err)
{
	if (err && !result_writer->stdout_failed) {
		result_writer->stdout_failed = true;
		result_writer->err = log_errno(err, "cannot write to stdout");
	}
}

void delivery_follow(struct work *work)
{
	struct delivery *delivery = (struct delivery *)work;

	delivery->next = delivery->result_writer->followed;
	delivery->result_writer->followed = delivery;
}

void delivery_tail(struct work *work)
{
	struct result_writer *result_writer =
		(void *)((char *)work - offsetof(struct result_writer, tail));

	for (struct delivery *next = result_writer->followed; next && !result_writer->stdout_failed;
	     next = next->next) {
		if (!result_writer->keep_order ||
		    next->job->position == result_writer->printed_position)
			delivery_check_stdout(result_writer, print_new_lines(&next->printout));
	}
}

/* Stops following the attempt, and keeps the offsets that --line-buffer has already printed. */
static void delivery_unfollow(struct delivery *delivery)
{
	for (struct delivery **link = &delivery->result_writer->followed; *link;
	     link = &(*link)->next) {
		struct delivery *followed = *link;

		if (strcmp(followed->job->spool, delivery->job->spool) != 0)
			continue;

		delivery->printout.out = followed->printout.out;
		delivery->printout.err = followed->printout.err;
		*link = followed->next;
		delivery_free(followed);
		return;
	}
}

void delivery_print(struct work *work)
{
	struct delivery *delivery = (struct delivery *)work;
	struct result_writer *result_writer = delivery->result_writer;
	enum reason reason = delivery->end.reason;
	bool last = delivery->end.kind == ACTION_FINISH;
	bool whole = reason == REASON_DONE || reason == REASON_FAILED || reason == REASON_TIMEOUT;

	delivery_unfollow(delivery);
	if (last)
		result_writer->printed_position = delivery->job->position + delivery->job->count;

	/*
	 * Print the stderr of a job's last attempt even if it was stopped: it may explain the
	 * failure.
	 */
	if (last && reason != REASON_INTERRUPT && !result_writer->stdout_failed)
		delivery_check_stdout(result_writer, print_rest(&delivery->printout, whole, false));

	/*
	 * If stdout failed, keep a successful job's spool. --resume will not rerun the job, and
	 * must print it.
	 */
	if (!result_writer->stdout_failed || reason != REASON_DONE)
		spool_discard(delivery->job->spool);
	delivery_free(delivery);
}
