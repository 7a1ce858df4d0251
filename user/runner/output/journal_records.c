#include "runner/output/journal_records.h"

int64_t journal_records_begin_run(struct journal *journal, const char *command, bool resume,
				  const struct run_info *info)
{
	AUTO_FREE char *settings =
		record_encode(&(struct record){ .type = RECORD_HEADER, .config = info->config });
	const struct journal_run run = { .command = command,
					 .settings = settings,
					 .cpus = info->cpus,
					 .items = info->items,
					 .resumed = resume };

	return journal_begin_run(journal, &run);
}

static int journal_records_add_items(struct journal *journal, const struct batch_job *job,
				     const struct action *end)
{
	int err = 0;

	for (const struct item *item = job->items; item && !err; item = item->next) {
		const struct strings *text = item->argv.size ? &item->argv : &item->columns;
		const struct journal_item record = {
			.key = item->key,
			.text = { text->argz, saturating_sub(text->size, 1) },
			.done = end->reason == REASON_DONE,
			.duration_ns = end->duration_ns / job->count,
			.peak_bytes = end->peak_bytes,
		};

		err = journal_add_item(journal, &record);
	}
	return err;
}

int journal_records_add_attempt(struct journal *journal, const struct batch_job *job,
				const struct action *end, const char *tag)
{
	const struct attempt_stats *stats = job->attempt_stats ?: &(struct attempt_stats){ 0 };
	AUTO_FREE char *request = record_encode(
		&(struct record){ .type = RECORD_OBSERVATION, .observation = job->request });
	const struct journal_attempt attempt = {
		.name = job->name,
		.reason = record_reason_name(end->reason),
		.request = request,
		.position = job->position,
		.items = end->items,
		.slot = job->slot,
		.from_ns = stats->time.from_ns,
		.until_ns = stats->time.until_ns,
		.duration_ns = end->duration_ns,
		.cpu_ns = end->cpu_ns,
		.peak_bytes = end->peak_bytes,
		.cap_bytes = stats->cap_bytes,
		.input_bytes = batch_job_input_bytes(job),
		.last = end->kind == ACTION_FINISH,
		.after_split = end->was_split,
		.steps = { stats->profile.steps,
			   stats->profile.count * sizeof(struct profile_step) },
		.pauses = { stats->pauses, stats->pause_count * sizeof(struct interval) },
		.job = end->job,
		.attempt = job->tries,
		.started_at_ns = job->started_at_ns,
		.status = end->status,
		.output = job->path,
		.tag = tag,
	};
	int err = journal_add_attempt(journal, &attempt);

	if (err || !attempt.last || end->reason == REASON_INTERRUPT)
		return err;

	return journal_records_add_items(journal, job, end);
}

int journal_records_add_stats(struct journal *journal, const struct stats_flush *flush)
{
	int err = 0;

	for (size_t i = 0; !err && i < flush->span_count; i++) {
		const struct span *span = &flush->spans[i];
		const struct journal_span record = {
			.until_ns = span->until_ns,
			.peak_bytes = span->peak_bytes,
			.budget_bytes = span->budget_bytes,
			.running_ns = span->running_ns,
			.bottleneck = bottleneck_names[span->bottleneck],
		};

		err = journal_add_span(journal, &record);
	}
	for (size_t i = 0; !err && i < BOTTLENECKS; i++) {
		const struct bottleneck_time *time = &flush->bottleneck_times[i];
		const struct journal_bottleneck record = {
			.name = bottleneck_names[i],
			.wall_ns = time->wall_ns,
			.underused_ns = time->underused_ns,
			.idle_ns = time->idle_ns,
		};

		if (time->wall_ns)
			err = journal_set_bottleneck(journal, &record);
	}
	return err;
}

int journal_records_retract(struct journal *journal, const struct batch_job *job,
			    const struct action *end)
{
	int err = journal_retract_attempt(journal, end->job, job->tries);

	for (const struct item *item = job->items; item && !err; item = item->next)
		err = journal_retract_item(journal, item->key);
	return err ?: journal_commit(journal);
}
