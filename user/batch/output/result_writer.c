#include "batch/output/result_writer.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/log.h"
#include "batch/output/delivery.h"
#include "batch/output/draft.h"
#include "batch/output/publish.h"
#include "batch/output/results.h"

/* One transaction holds at most this many results. */
#define MAX_TRANSACTION 256

/* A commit costs as much CPU as a short job, so commits are at least this far apart. */
#define COMMIT_INTERVAL_NS (50 * MS_NS)

/* If the disk has less than this free, a job's writes to its spool may have failed. */
#define FULL_BYTES (64 * KIB)

struct posted_flush {
	struct work work;
	struct result_writer *result_writer;
	struct stats_flush flush;
};

static bool result_writer_disk_is_full(const struct result_writer *result_writer)
{
	struct statvfs disk;

	return !statvfs(result_writer->state->spool_folder, &disk) && disk.f_blocks &&
	       (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < FULL_BYTES;
}

static int result_writer_check_disk(const struct result_writer *result_writer)
{
	if (!result_writer_disk_is_full(result_writer))
		return 0;

	return log_fail(
		-ENOSPC,
		"the disk of %s is full. Make room, or choose another --state, and --resume",
		result_writer->state->spool_folder);
}

static int result_writer_store_results(struct delivery *delivery)
{
	const struct job_spec *job_spec = delivery->result_writer->job_spec;
	AUTO_FREE char *path = NULL;
	int err;

	if (!job_spec->results || !delivery_is_final(delivery) ||
	    results_refuse(job_spec, delivery->job))
		return 0;

	err = results_prepare(job_spec, delivery->job, &path);
	if (!err && !job_spec->dialect.trusts_paths) {
		err = publish_claim(delivery, path);
		if (!delivery->real_path)
			return err;
	}

	err = err ?: results_store(job_spec, delivery->job);
	if (err)
		delivery_fail(delivery, "--results: cannot write %s: %s", path ?: "",
			      strerror(-err));
	else
		delivery->prints_nothing = true;
	return 0;
}

/* Records the job's failure, and its row for the joblog. */
static int result_writer_record_outcome(struct delivery *delivery)
{
	struct result_writer *result_writer = delivery->result_writer;
	struct journal *journal = result_writer->state->journal;
	int err = 0;

	if (!delivery_is_final(delivery))
		return 0;

	if (delivery->end.reason != REASON_DONE && !result_writer->state->is_temporary)
		err = journal_records_add_failure(journal, result_writer->job_spec, delivery->job,
						  &delivery->end);
	if (err || !result_writer->joblog.path)
		return err;

	free(delivery->joblog_row);
	delivery->joblog_row = joblog_format_row(&result_writer->joblog, result_writer->job_spec,
						 delivery->job, &delivery->end);
	return result_writer->job_spec->dialect.resumes_by_number ?
		       0 :
		       journal_add_joblog_row(journal, delivery->joblog_row);
}

static int result_writer_record(struct delivery *delivery)
{
	struct result_writer *result_writer = delivery->result_writer;
	struct journal *journal = result_writer->state->journal;
	const struct batch_job *job = delivery->job;
	int err = 0;

	/* The rows of the previous transaction are in the joblog by now. */
	if (result_writer->joblog.path && !result_writer->uncommitted &&
	    !result_writer->joblog_failed)
		err = journal_drop_joblog_rows(journal, false);

	err = err ?: result_writer_store_results(delivery);
	if (!err && delivery->end.reason == REASON_DONE && job->draft)
		err = publish_claim_draft(delivery);
	if (!err && !result_writer->state->is_temporary)
		err = journal_records_add_attempt(journal, job, &delivery->end, delivery->tag,
						  delivery->real_path);
	return err ?: result_writer_record_outcome(delivery);
}

static int result_writer_retract(struct delivery *delivery)
{
	struct journal *journal = delivery->result_writer->state->journal;

	return journal_records_retract(journal, delivery->job, &delivery->end)	 ?:
		       journal_retract_joblog_row(journal, delivery->joblog_row) ?:
		       result_writer_record_outcome(delivery)			 ?:
		       journal_commit(journal);
}

static void result_writer_publish(struct delivery *delivery)
{
	struct result_writer *result_writer = delivery->result_writer;
	const struct batch_job *job = delivery->job;
	int err = 0;

	if (delivery->end.reason == REASON_DONE && job->draft)
		err = draft_publish(job->spool, job->draft, job->path);
	if (err) {
		delivery_fail(delivery, "cannot publish %s: %s", job->path, strerror(-err));
		err = result_writer_retract(delivery);
	}

	if (err)
		result_writer->err = err;
	else if (!result_writer->job_spec->dialect.resumes_by_number)
		delivery_add_joblog_row(delivery);
}

static void result_writer_print_from(struct result_writer *result_writer, uint64_t position)
{
	struct delivery *delivery;

	while ((delivery = job_map_data(&result_writer->waiting, position))) {
		job_map_remove(&result_writer->waiting, position);
		position += delivery->job->count;
		worker_post(result_writer->printer, &delivery->work);
	}
	result_writer->next_position = position;
}

/*
 * With -k, a result waits for its turn. If there is no memory to queue it, it is printed at once.
 */
static void result_writer_print(struct result_writer *result_writer, struct delivery *delivery)
{
	delivery->work.run = delivery_print;
	if (result_writer->keep_order && delivery->end.kind == ACTION_FINISH &&
	    !job_map_add(&result_writer->waiting, delivery->job->position, "", delivery))
		result_writer_print_from(result_writer, result_writer->next_position);
	else
		worker_post(result_writer->printer, &delivery->work);
}

static void result_writer_check_journal(struct result_writer *result_writer, int err)
{
	if (err) {
		result_writer->journal_failed = true;
		result_writer->err = err;
	}
}

static void result_writer_commit(struct result_writer *result_writer)
{
	if (!result_writer->journal_failed)
		result_writer_check_journal(result_writer,
					    journal_commit(result_writer->state->journal));

	for (struct delivery *next = TAKE(result_writer->uncommitted), *delivery;
	     (delivery = next);) {
		next = delivery->next;

		/*
		 * Treat a result that could not be recorded as interrupted. --resume will run it
		 * again.
		 */
		if (result_writer->journal_failed) {
			result_writer->lost += delivery->end.reason == REASON_DONE;
			delivery->end.reason = REASON_INTERRUPT;
		}
		result_writer_publish(delivery);
		result_writer_print(result_writer, delivery);
	}
	result_writer->uncommitted_count = 0;
	result_writer->committed_ns = clock_now_ns();
}

/*
 * Waits until COMMIT_INTERVAL_NS after the last commit, so that more results can arrive. Returns
 * true if no more work is queued.
 */
static bool result_writer_wait_for_more(const struct result_writer *result_writer)
{
	uint64_t left_ns =
		saturating_sub(result_writer->committed_ns + COMMIT_INTERVAL_NS, clock_now_ns());

	if (left_ns && worker_backlog(result_writer->worker) == 1)
		nanosleep(&(struct timespec){ .tv_nsec = (long)left_ns }, NULL);
	return worker_backlog(result_writer->worker) == 1;
}

static void result_writer_receive(struct work *work)
{
	struct delivery *delivery = (struct delivery *)work;
	struct result_writer *result_writer = delivery->result_writer;
	const struct item *items = delivery->job->items;

	/* Only a job that is over comes with its items. */
	if (items && items->block.path)
		unlink(items->block.path);
	if (!result_writer->journal_failed)
		result_writer_check_journal(result_writer,
					    result_writer_check_disk(result_writer) ?:
						    result_writer_record(delivery));
	attempt_stats_free(TAKE(delivery->job->attempt_stats));

	if (!result_writer->uncommitted)
		result_writer->uncommitted_tail = &result_writer->uncommitted;
	*result_writer->uncommitted_tail = delivery;
	result_writer->uncommitted_tail = &delivery->next;

	if (++result_writer->uncommitted_count == MAX_TRANSACTION ||
	    result_writer_wait_for_more(result_writer))
		result_writer_commit(result_writer);
}

/*
 * A commit needs room on the disk, and a descriptor. Either may be lacking only briefly, and a gap
 * in the report is no reason to end the run. So statistics are dropped meanwhile.
 */
static bool result_writer_can_commit(const struct result_writer *result_writer)
{
	AUTO_CLOSE int spare_fd = open("/", O_PATH | O_CLOEXEC);

	return spare_fd >= 0 && !result_writer_disk_is_full(result_writer);
}

static void result_writer_receive_flush(struct work *work)
{
	AUTO_FREE struct posted_flush *posted = (struct posted_flush *)work;
	struct result_writer *result_writer = posted->result_writer;

	if (!result_writer->journal_failed && result_writer_can_commit(result_writer))
		result_writer_check_journal(
			result_writer,
			records_add_stats(result_writer->state->journal, &posted->flush));
	if (worker_backlog(result_writer->worker) == 1)
		result_writer_commit(result_writer);
}

void result_writer_post_flush(struct result_writer *result_writer, const struct stats_flush *flush)
{
	struct posted_flush *posted = malloc(sizeof(*posted));

	if (!posted)
		return;

	*posted = (struct posted_flush){ .work.run = result_writer_receive_flush,
					 .result_writer = result_writer,
					 .flush = *flush };
	worker_post(result_writer->worker, &posted->work);
}

int result_writer_start(struct result_writer *result_writer)
{
	result_writer->tail.run = delivery_tail;
	result_writer->began_at_ns = clock_read_ns(CLOCK_REALTIME_COARSE);
	return worker_start(&result_writer->worker);
}

/* The tag comes from job, because owned may be a copy that has no items. */
static struct delivery *result_writer_new_delivery(struct result_writer *result_writer,
						   const struct batch_job *job,
						   struct batch_job *owned)
{
	AUTO_FREE char *tag = batch_job_tag(result_writer->job_spec, job);
	struct delivery *delivery = delivery_new(result_writer, owned);

	if (delivery)
		delivery->printout.tag = delivery->tag = TAKE(tag);
	return delivery;
}

int result_writer_follow(struct result_writer *result_writer, const struct batch_job *job)
{
	struct delivery *delivery =
		result_writer_new_delivery(result_writer, job, batch_job_copy_attempt(job));

	if (!delivery)
		return -ENOMEM;

	delivery->work.run = delivery_follow;
	worker_post(result_writer->printer, &delivery->work);
	return 0;
}

/* The one work item is reused, so it is posted only when the printer is idle. */
void result_writer_tail(struct result_writer *result_writer)
{
	if (!worker_backlog(result_writer->printer))
		worker_post(result_writer->printer, &result_writer->tail);
}

int result_writer_post(struct result_writer *result_writer, struct batch_job *job,
		       const struct action *end, struct attempt_stats *attempt_stats)
{
	struct delivery *delivery = result_writer_new_delivery(
		result_writer, job, end->kind == ACTION_FINISH ? job : batch_job_copy_attempt(job));

	if (!delivery) {
		attempt_stats_free(attempt_stats);
		return -ENOMEM;
	}

	delivery->job->attempt_stats = attempt_stats;
	delivery->end = *end;
	delivery->work.run = result_writer_receive;
	worker_post(result_writer->worker, &delivery->work);
	return 0;
}

size_t result_writer_backlog(struct result_writer *result_writer)
{
	size_t backlog = worker_backlog(result_writer->worker);

	return backlog + worker_backlog(result_writer->printer);
}

/* The backlog must be empty, because this touches fields that belong to the worker. */
bool result_writer_release(struct result_writer *result_writer)
{
	struct delivery *first = job_map_first(&result_writer->waiting);

	if (first)
		result_writer_print_from(result_writer, first->job->position);
	return first;
}

void result_writer_finish(struct result_writer *result_writer)
{
	worker_finish(result_writer->worker);
	result_writer->worker = NULL;
}
