#include "batch/batch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/printer.h"
#include "base/text.h"
#include "batch/launch.h"
#include "batch/output/recovery.h"

/* No more items are taken while this many results wait for a slow reader or a slow disk. */
#define MAX_BACKLOG 256

/* At most this many spool files are held open. */
#define MAX_HELD_FDS 4096

#define TAIL_NS (20 * MS_NS)
#define STATUS_NS (200 * MS_NS)
#define PROGRESS_LINE_NS (60 * SECOND_NS)

static struct observation batch_request(const struct batch *batch, const struct batch_job *job,
					uint64_t id)
{
	const struct item *first = job->items;
	struct observation submit =
		limits_submit(first->argv.size ? &first->limits : &batch->job_spec.limits, id);

	submit.items = job->count > 1 && !batch->job_spec.keeps_chunks ? job->count : 0;
	submit.needs_look = !batch->job_spec.is_safe_to_repeat;
	submit.expected_bytes = job->count > 1 ? 0 : first->expected_bytes;
	return submit;
}

static int batch_submit(struct batch *batch, struct batch_job *job)
{
	struct observation submit = batch_request(batch, job, ++batch->last_job);
	int err = runner_submit(batch->runner, &submit, job->name, job);

	return err ? log_errno(err, "cannot queue a job") : 0;
}

static struct progress batch_progress(const struct batch *batch)
{
	uint64_t total = batch->total_items == UINT64_MAX ? 0 : batch->total_items;

	return (struct progress){
		.style = batch->progress_style,
		.totals = policy_totals(runner_policy(batch->runner)),
		.budget_bytes = runner_budget_bytes(batch->runner),
		.finished_items = batch->finished_items,
		.total_items = saturating_sub(total, batch->queue.skipped),
		.waiting_items =
			saturating_sub(total, batch->queue.skipped + batch->queue.position),
	};
}

static uint64_t batch_progress_interval_ns(const struct batch *batch)
{
	if (batch->progress_style == PROGRESS_NONE)
		return UINT64_MAX;
	if (printer_has_status_line())
		return STATUS_NS;

	return batch->progress_style == PROGRESS_USUAL ? PROGRESS_LINE_NS : SECOND_NS;
}

static void batch_report_progress(struct batch *batch, uint64_t now_ns)
{
	const struct progress progress = batch_progress(batch);
	AUTO_FREE char *line = NULL;

	runner_note_waiting(batch->runner,
			    howmany(progress.waiting_items, batch->job_spec.chunk_items),
			    !batch->input_end);
	if (now_ns - batch->reported_ns < batch_progress_interval_ns(batch) ||
	    !log_wants(LOG_LEVEL_INFO) || worker_backlog(batch->result_writer.printer))
		return;

	batch->reported_ns = now_ns;
	line = progress_line(&progress);
	if (line && printer_has_status_line())
		printer_show_status(batch->result_writer.printer, TAKE(line));
	else if (line)
		log_line(LOG_LEVEL_INFO, "%s", line);
}

static enum runner_next batch_feed(void *context, struct runner *runner)
{
	const struct policy *policy = runner_policy(runner);
	struct batch *batch = context;
	uint64_t now_ns = clock_now_ns();
	int err = 0;

	while (!err && !batch->input_end && !batch->result_writer.err &&
	       policy_wants_jobs(policy) &&
	       result_writer_backlog(&batch->result_writer) < MAX_BACKLOG) {
		struct batch_job *job;

		err = queue_next(&batch->queue, policy_chunk_items(policy), &job) ?:
			      batch_submit(batch, job);
		batch->input_end = err == -EAGAIN || err == -EINTR ? 0 : err;
	}

	if (batch->result_writer.line_buffer && now_ns - batch->tailed_ns >= TAIL_NS) {
		batch->tailed_ns = now_ns;
		result_writer_tail(&batch->result_writer);
	}
	batch_report_progress(batch, now_ns);

	if (batch->result_writer.err)
		runner_fail(runner, batch->result_writer.err);
	if (err == -EINTR)
		return RUNNER_CALL_AGAIN;

	if (result_writer_backlog(&batch->result_writer) || !policy_is_idle(policy) ||
	    (!batch->input_end && policy_wants_jobs(policy)))
		return RUNNER_WAIT;

	return result_writer_release(&batch->result_writer) ? RUNNER_CALL_AGAIN : RUNNER_DONE;
}

static int batch_describe(void *context, void *data, uint32_t slot, struct launch *launch)
{
	struct batch *batch = context;
	struct batch_job *job = data;
	int err = job ? batch_name_files(batch, job, launch->options.job) : -ENOMEM;

	if (err)
		return err;

	job->slot = slot;
	job->request = batch_request(batch, job, 0);
	if (batch->result_writer.line_buffer)
		err = result_writer_follow(&batch->result_writer, job);
	return err ?: batch_fill_launch(batch, job, launch);
}

static void batch_hold_spool(struct batch *batch, struct spooled *spooled, bool has_output, int *fd)
{
	spooled->has_output = has_output;
	if (*fd >= 0 && batch->result_writer.held_fds < MIN(batch->spare_fds, MAX_HELD_FDS)) {
		spooled->fd = fd_take(fd);
		batch->result_writer.held_fds++;
	}
	fd_close(fd);
}

static void batch_collect(void *context, void *data, struct message *ended)
{
	struct batch *batch = context;
	struct batch_job *job = data;

	if (!job)
		return;

	job->earlier = ended->effects.earlier;
	job->held_fds = &batch->result_writer.held_fds;
	job->problem = *ended->error ? strdup(ended->error) : NULL;
	batch_hold_spool(batch, &job->out, ended->has_second_fd, &ended->second_fd);
	batch_hold_spool(batch, &job->err, ended->has_fd, &ended->fd);
}

static char *batch_show(void *context, void *data)
{
	const struct batch *batch = context;

	return batch_job_show(&batch->job_spec, data);
}

static void batch_notice(void *context, UNUSED void *data, const struct action *action)
{
	struct batch *batch = context;

	if (action->kind == ACTION_HALT)
		batch->halt = *action;
}

static void batch_conclude(void *context, void *data, const struct action *action,
			   struct attempt_stats *attempt_stats)
{
	struct batch *batch = context;
	struct batch_job *job = data;
	enum reason reason = action->reason;

	/* A job that is cancelled in the queue is recorded as an attempt that took no time. */
	if (job && action->kind == ACTION_FINISH && reason == REASON_CANCELLED &&
	    !action->duration_ns)
		batch_name_files(batch, job, action->job);
	if (!job || !job->spool) {
		attempt_stats_free(attempt_stats);
		return;
	}

	job->stops += reason_is_stop(reason);
	batch->finished_items +=
		action->kind == ACTION_FINISH && reason != REASON_INTERRUPT ? job->count : 0;
	if (result_writer_post(&batch->result_writer, job, action, attempt_stats))
		runner_fail(batch->runner, log_errno(-ENOMEM, "cannot deliver a job's output"));
	if (action->kind == ACTION_REQUEUE)
		batch_job_close_spool(job);
}

static void *batch_split(void *context, void *data, uint64_t kept, const char **name)
{
	struct batch *batch = context;
	struct batch_job *rest = data ? batch_job_split(&batch->job_spec, data, kept) : NULL;

	*name = rest ? rest->name : "";
	return rest;
}

static void batch_store_stats(void *context, const struct stats_flush *flush)
{
	struct batch *batch = context;

	result_writer_post_flush(&batch->result_writer, flush);
}

static int batch_begin(void *context, struct runner *runner)
{
	struct batch *batch = context;
	const struct worker *reader = NULL;
	int err;

	batch->runner = runner;
	batch->reported_ns = clock_now_ns();
	batch->total_items = items_total(&batch->items);
	batch->result_writer.printer = runner_printer(runner);

	err = result_writer_start(&batch->result_writer) ?:
		      runner_watch_worker(runner, batch->result_writer.worker);
	if (batch->items.blocks)
		blocks_set_folder(batch->items.blocks, batch->state.spool_folder);
	err = err ?: items_start(&batch->items, &reader);
	return err || !reader ? err : runner_watch_worker(runner, reader);
}

static void batch_log_last_lines(const struct batch *batch)
{
	if (batch->runner && batch->progress_style >= PROGRESS_OFTEN) {
		const struct progress progress = batch_progress(batch);
		AUTO_FREE char *line = progress_line(&progress);

		log_line(LOG_LEVEL_INFO, "%s", line ?: "");
	}
	resume_log_missing(&batch->queue.resume);
}

static int batch_end(void *context, struct summary *summary, bool delivered)
{
	struct batch *batch = context;
	struct result_writer *result_writer = &batch->result_writer;
	struct policy_totals *totals = &summary->totals;
	uint64_t taken = batch->queue.skipped + batch->queue.position;
	struct journal *journal = batch->state.journal;
	int err;

	batch->state.undelivered = !delivered || result_writer->err;
	if (delivered) {
		result_writer_finish(result_writer);
		batch_log_last_lines(batch);
	}

	batch->is_complete = batch->input_end == -ENODATA &&
			     batch->finished_items == batch->queue.position && !result_writer->lost;

	totals->done -= result_writer->unusable + result_writer->lost;
	totals->failed += result_writer->unusable;
	summary->skipped = batch->queue.skipped;
	summary->failures_command = journal_is_gone(journal) ? NULL : batch->failures_command;

	/* If the run ended early, the items that it never reached count as unfinished jobs. */
	if (batch->total_items != UINT64_MAX)
		totals->jobs += howmany(saturating_sub(batch->total_items, taken),
					batch->job_spec.chunk_items);

	err = result_writer->err ?: batch->input_end == -ENODATA ? 0 : batch->input_end;
	if (!delivered || result_writer->err)
		return err;

	err = journal_end_run(journal, !batch->is_complete, batch->state.discarded_results) ?: err;
	return journal_is_gone(journal) ? -ESTALE : err;
}

struct runner_client batch_client(struct batch *batch)
{
	return (struct runner_client){ .begin = batch_begin,
				       .feed = batch_feed,
				       .describe = batch_describe,
				       .collect = batch_collect,
				       .show = batch_show,
				       .conclude = batch_conclude,
				       .split = batch_split,
				       .notice = batch_notice,
				       .store_stats = batch_store_stats,
				       .end = batch_end,
				       .context = batch };
}

uint64_t batch_state_key(const struct batch *batch)
{
	uint64_t key = text_hash(TEXT_HASH_START, batch->job_spec.output ?: "");

	for_each_string(word, &batch->job_spec.command.words)
		key = text_hash(key, word);
	return key ^ batch->job_spec.variant;
}

int batch_recover(void *context, struct journal *journal, const char *prefix)
{
	const struct batch *batch = context;

	return recovery_run(journal, prefix, batch->queue.resume.by_identity,
			    !batch->job_spec.results);
}
