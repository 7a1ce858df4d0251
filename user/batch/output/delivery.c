/* The part of the result writer that runs on the printer's thread. */
#include "batch/output/delivery.h"

#include <stddef.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/process/spool.h"

struct delivery *delivery_new(struct result_writer *result_writer, struct batch_job *job)
{
	struct delivery *delivery = job ? calloc(1, sizeof(*delivery)) : NULL;

	if (!delivery) {
		batch_job_free(job);
		return NULL;
	}

	delivery->result_writer = result_writer;
	delivery->job = job;
	delivery->printout = PRINTOUT(job->spool);
	return delivery;
}

bool delivery_is_final(const struct delivery *delivery)
{
	return delivery->end.kind == ACTION_FINISH && delivery->end.reason != REASON_INTERRUPT;
}

void delivery_fail(struct delivery *delivery, const char *format, ...)
{
	struct batch_job *job = delivery->job;
	va_list arguments;

	free(job->problem);
	va_start(arguments, format);
	job->problem = text_vformat(format, arguments);
	va_end(arguments);

	log_error("%s failed: %s", job->name, job->problem ?: "");
	if (delivery->end.reason == REASON_DONE) {
		delivery->end.reason = REASON_FAILED;
		delivery->result_writer->unusable++;
	}
}

void delivery_add_joblog_row(const struct delivery *delivery)
{
	struct result_writer *result_writer = delivery->result_writer;
	int err;

	if (!result_writer->joblog.path || !delivery_is_final(delivery) ||
	    result_writer->joblog_failed)
		return;

	err = joblog_add(&result_writer->joblog, delivery->joblog_row);
	if (err) {
		result_writer->joblog_failed = true;
		result_writer->err = err;
	}
}

static void delivery_free(struct delivery *delivery)
{
	batch_job_free(delivery->job);
	free(delivery->tag);
	free(delivery->joblog_row);
	free(delivery->real_path);
	free(delivery);
}

static void delivery_check_stdout(struct result_writer *result_writer, int err)
{
	if (err && !result_writer->stdout_failed) {
		result_writer->stdout_failed = true;
		result_writer->err = err;

		if (err != -EPIPE || !result_writer->job_spec->dialect.is_quiet)
			log_error("cannot write to stdout: %s", strerror(-err));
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

/* Only so many spool files can be held open, so a job may have deleted this one. */
static bool delivery_has_lost_stdout(const struct delivery *delivery)
{
	const struct batch_job *job = delivery->job;
	AUTO_CLOSE int fd =
		job->out.has_output && job->out.fd < 0 ? batch_job_open_spool(job, SPOOL_OUT) : -1;

	return fd == -ENOENT;
}

static void delivery_print_rest(struct delivery *delivery)
{
	struct result_writer *result_writer = delivery->result_writer;
	enum reason reason = delivery->end.reason;
	bool whole = reason == REASON_DONE || reason == REASON_FAILED || reason == REASON_TIMEOUT;

	if (whole && delivery_has_lost_stdout(delivery)) {
		log_error("the output of %s is lost: something has deleted %s" SPOOL_OUT,
			  delivery->job->name, delivery->job->spool);
		result_writer->lost += reason == REASON_DONE;
	}

	delivery->printout.out.held_fd = delivery->job->out.fd;
	delivery->printout.err.held_fd = delivery->job->err.fd;
	delivery_check_stdout(result_writer, print_rest(&delivery->printout, whole, false));
}

/* Most short jobs print nothing, and then looking for their files would be a cost of its own. */
static bool delivery_may_have_files(const struct delivery *delivery)
{
	const struct batch_job *job = delivery->job;

	return delivery->end.reason != REASON_DONE || job->out.has_output || job->err.has_output ||
	       job->draft || delivery->result_writer->job_spec->dialect.sets_gnu_variables;
}

void delivery_print(struct work *work)
{
	struct delivery *delivery = (struct delivery *)work;
	struct result_writer *result_writer = delivery->result_writer;
	bool may_have_files = delivery_may_have_files(delivery);

	delivery_unfollow(delivery);
	if (delivery->end.kind == ACTION_FINISH)
		result_writer->printed_position = delivery->job->position + delivery->job->count;

	/*
	 * Print the stderr of a job's last attempt even if it was stopped: it may explain the
	 * failure.
	 */
	if (may_have_files && delivery_is_final(delivery) && !delivery->prints_nothing &&
	    !result_writer->stdout_failed)
		delivery_print_rest(delivery);

	/* If --resume skips each job in the joblog, the output must be printed first. */
	if (result_writer->job_spec->dialect.resumes_by_number && !result_writer->stdout_failed)
		delivery_add_joblog_row(delivery);

	/*
	 * If stdout failed, keep a successful job's spool. --resume will not rerun the job, and
	 * must print it.
	 */
	if (may_have_files &&
	    (!result_writer->stdout_failed || delivery->end.reason != REASON_DONE))
		spool_discard(delivery->job->spool);
	delivery_free(delivery);
}
