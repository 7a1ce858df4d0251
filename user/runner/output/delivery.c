/* The printer's half of the courier. */
#include "runner/output/delivery.h"

#include <stddef.h>

#include "base/log.h"
#include "runner/process/spool.h"

struct delivery *delivery_new(struct courier *courier, struct batch_job *job)
{
	struct delivery *delivery = job ? calloc(1, sizeof(*delivery)) : NULL;

	if (!delivery) {
		batch_job_free(job);
		return NULL;
	}

	delivery->courier = courier;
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

static void delivery_check_stdout(struct courier *courier, int err)
{
	if (err && !courier->stdout_failed) {
		courier->stdout_failed = true;
		courier->err = log_errno(err, "cannot write to stdout");
	}
}

void delivery_follow(struct work *work)
{
	struct delivery *delivery = (struct delivery *)work;

	delivery->next = delivery->courier->followed;
	delivery->courier->followed = delivery;
}

void delivery_tail(struct work *work)
{
	struct courier *courier = (void *)((char *)work - offsetof(struct courier, tail));

	for (struct delivery *next = courier->followed; next && !courier->stdout_failed;
	     next = next->next) {
		if (!courier->keep_order || next->job->position == courier->printed_position)
			delivery_check_stdout(courier, print_new_lines(&next->printout));
	}
}

/* Carries on from where --line-buffer has got to. */
static void delivery_unfollow(struct delivery *delivery)
{
	for (struct delivery **link = &delivery->courier->followed; *link; link = &(*link)->next) {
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
	struct courier *courier = delivery->courier;
	enum reason reason = delivery->end.reason;
	bool last = delivery->end.kind == ACTION_FINISH;
	bool whole = reason == REASON_DONE || reason == REASON_FAILED || reason == REASON_TIMEOUT;

	delivery_unfollow(delivery);
	if (last)
		courier->printed_position = delivery->job->position + delivery->job->count;

	/* The stderr of a job's last attempt may say what went wrong, even if that was stopped. */
	if (last && reason != REASON_INTERRUPT && !courier->stdout_failed)
		delivery_check_stdout(courier, print_rest(&delivery->printout, whole, false));

	/* The journal has it as done, so --resume must still find it. */
	if (!courier->stdout_failed || reason != REASON_DONE)
		spool_discard(delivery->job->spool);
	delivery_free(delivery);
}
