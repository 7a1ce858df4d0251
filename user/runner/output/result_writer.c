#include "runner/output/result_writer.h"

#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/log.h"
#include "runner/output/delivery.h"
#include "runner/output/draft.h"
#include "runner/output/joblog.h"

/* Results that arrive during one commit share the next, up to this many. */
#define MAX_TRANSACTION 256

/* A commit takes as much CPU as a short job, so results that follow one closely wait for company.
 */
#define COMMIT_INTERVAL_NS (20 * MS_NS)

/* With less than this free, a job's writes to the spool may have been lost. */
#define FULL_BYTES (64 * KIB)

struct posted_chapter {
	struct work work;
	struct courier *courier;
	struct chapter chapter;
};

static bool courier_disk_is_full(const struct courier *courier)
{
	struct statvfs disk;

	return !statvfs(courier->state->spool_folder, &disk) && disk.f_blocks &&
	       (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < FULL_BYTES;
}

static int courier_check_disk(const struct courier *courier)
{
	if (!courier_disk_is_full(courier))
		return 0;

	return log_fail(
		-ENOSPC,
		"the disk of %s is full. Make room, or choose another --state, and --resume",
		courier->state->spool_folder);
}

static void courier_demote(struct delivery *delivery)
{
	delivery->end.reason = REASON_FAILED;
	delivery->courier->unusable++;
}

static int courier_record(struct delivery *delivery)
{
	struct journal *journal = delivery->courier->state->journal;
	const struct batch_job *job = delivery->job;

	if (delivery->end.reason == REASON_DONE && job->draft) {
		int taken = output_secure_draft(job->name, job->draft, job->path) ?
				    -ENOENT :
				    journal_claim_output(journal, job->path);

		if (taken > 0)
			log_error(
				"%s failed: %s is another job's result. Make --output differ for each item",
				job->name, job->path);
		if (taken < 0 && taken != -ENOENT)
			return taken;
		if (taken)
			courier_demote(delivery);
	}
	return journal_add_attempt(journal, job, &delivery->end, delivery->tag);
}

static void courier_publish(struct delivery *delivery)
{
	struct courier *courier = delivery->courier;
	const struct batch_job *job = delivery->job;
	int err = 0;

	if (delivery->end.reason == REASON_DONE && job->draft && rename(job->draft, job->path)) {
		log_error("%s failed: cannot publish %s: %s", job->name, job->path,
			  strerror(errno));
		courier_demote(delivery);
		err = journal_retract(courier->state->journal, job, &delivery->end);
	}

	if (!err && courier->joblog && !courier->err && delivery->end.kind == ACTION_FINISH &&
	    delivery->end.reason != REASON_INTERRUPT) {
		err = joblog_add(courier->joblog, courier->recipe, job, &delivery->end);
		if (err)
			log_error("--joblog: cannot write %s: %s", courier->joblog_path,
				  strerror(-err));
	}
	if (err)
		courier->err = err;
}

static void courier_print_from(struct courier *courier, uint64_t position)
{
	struct delivery *delivery;

	while ((delivery = roster_data(&courier->waiting, position))) {
		roster_remove(&courier->waiting, position);
		position += delivery->job->count;
		worker_post(courier->printer, &delivery->work);
	}
	courier->next_position = position;
}

/* With -k it waits for its turn, unless there is no memory to keep it. */
static void courier_print(struct courier *courier, struct delivery *delivery)
{
	delivery->work.run = delivery_print;
	if (courier->keep_order && delivery->end.kind == ACTION_FINISH &&
	    !roster_add(&courier->waiting, delivery->job->position, "", delivery))
		courier_print_from(courier, courier->next_position);
	else
		worker_post(courier->printer, &delivery->work);
}

static void courier_check_journal(struct courier *courier, int err)
{
	if (err) {
		courier->journal_failed = true;
		courier->err = err;
	}
}

static void courier_commit(struct courier *courier)
{
	if (!courier->journal_failed)
		courier_check_journal(courier, journal_commit(courier->state->journal));

	for (struct delivery *next = TAKE(courier->uncommitted), *delivery; (delivery = next);) {
		next = delivery->next;

		/*
		 * What is not on record is as if it had been interrupted, and --resume runs it
		 * again.
		 */
		if (courier->journal_failed) {
			courier->lost += delivery->end.reason == REASON_DONE;
			delivery->end.reason = REASON_INTERRUPT;
		}
		courier_publish(delivery);
		courier_print(courier, delivery);
	}
	courier->uncommitted_count = 0;
	courier->committed_ns = clock_now_ns();
}

/* Says whether the work in hand is the last for now. */
static bool courier_linger(const struct courier *courier)
{
	uint64_t left_ns = less(courier->committed_ns + COMMIT_INTERVAL_NS, clock_now_ns());

	if (left_ns && worker_backlog(courier->worker) == 1)
		nanosleep(&(struct timespec){ .tv_nsec = (long)left_ns }, NULL);
	return worker_backlog(courier->worker) == 1;
}

static void courier_receive(struct work *work)
{
	struct delivery *delivery = (struct delivery *)work;
	struct courier *courier = delivery->courier;

	if (!courier->journal_failed)
		courier_check_journal(courier,
				      courier_check_disk(courier) ?: courier_record(delivery));
	episode_free(TAKE(delivery->job->episode));

	if (!courier->uncommitted)
		courier->uncommitted_tail = &courier->uncommitted;
	*courier->uncommitted_tail = delivery;
	courier->uncommitted_tail = &delivery->next;

	if (++courier->uncommitted_count == MAX_TRANSACTION || courier_linger(courier))
		courier_commit(courier);
}

/* A job may fill the disk for a while, and a gap in a report is no reason to end the run. */
static void courier_receive_chapter(struct work *work)
{
	AUTO_FREE struct posted_chapter *posted = (struct posted_chapter *)work;
	struct courier *courier = posted->courier;

	if (!courier->journal_failed && !courier_disk_is_full(courier))
		courier_check_journal(
			courier, journal_add_chapter(courier->state->journal, &posted->chapter));
	if (worker_backlog(courier->worker) == 1)
		courier_commit(courier);
}

void courier_post_chapter(struct courier *courier, const struct chapter *chapter)
{
	struct posted_chapter *posted = malloc(sizeof(*posted));

	if (!posted)
		return;

	*posted = (struct posted_chapter){ .work.run = courier_receive_chapter,
					   .courier = courier,
					   .chapter = *chapter };
	worker_post(courier->worker, &posted->work);
}

int courier_start(struct courier *courier)
{
	courier->tail.run = delivery_tail;
	return worker_start(&courier->worker);
}

/* With --tag, the tag is made from the job that has the items. */
static struct delivery *courier_wrap(struct courier *courier, const struct batch_job *job,
				     struct batch_job *owned)
{
	AUTO_FREE char *tag = courier->tag ? batch_job_tag(job) : NULL;
	struct delivery *delivery = delivery_new(courier, owned);

	if (delivery)
		delivery->printout.tag = delivery->tag = TAKE(tag);
	return delivery;
}

int courier_follow(struct courier *courier, const struct batch_job *job)
{
	struct delivery *delivery = courier_wrap(courier, job, batch_job_copy_attempt(job));

	if (!delivery)
		return -ENOMEM;

	delivery->work.run = delivery_follow;
	worker_post(courier->printer, &delivery->work);
	return 0;
}

/* Only the event loop posts this, and only when the last one is done. */
void courier_tail(struct courier *courier)
{
	if (!worker_backlog(courier->printer))
		worker_post(courier->printer, &courier->tail);
}

int courier_post(struct courier *courier, struct batch_job *job, const struct action *end,
		 struct episode *episode)
{
	struct delivery *delivery = courier_wrap(
		courier, job, end->kind == ACTION_FINISH ? job : batch_job_copy_attempt(job));

	if (!delivery) {
		episode_free(episode);
		return -ENOMEM;
	}

	delivery->job->episode = episode;
	delivery->end = *end;
	delivery->work.run = courier_receive;
	worker_post(courier->worker, &delivery->work);
	return 0;
}

size_t courier_backlog(struct courier *courier)
{
	size_t backlog = worker_backlog(courier->worker);

	return backlog + worker_backlog(courier->printer);
}

/* Call with no backlog, so that this is the only thread at work. */
bool courier_release(struct courier *courier)
{
	struct delivery *first = roster_first(&courier->waiting);

	if (first)
		courier_print_from(courier, first->job->position);
	return first;
}

void courier_finish(struct courier *courier)
{
	worker_finish(courier->worker);
	courier->worker = NULL;
}
