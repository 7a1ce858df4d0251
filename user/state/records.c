#include "state/records.h"

int64_t records_begin_run(struct journal *journal, const char *command, bool resume,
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

int records_add_attempt(struct journal *journal, struct journal_attempt attempt,
			const struct observation *submit, const struct action *end,
			const struct attempt_stats *stats)
{
	struct record record = { .type = RECORD_OBSERVATION, .observation = *submit };
	AUTO_FREE char *request = NULL;

	record.observation.job = record.observation.parent_job = 0;
	attempt.request = request = record_encode(&record);
	attempt.job = end->job;
	attempt.reason = record_reason_name(end->reason);
	attempt.status = end->status;
	attempt.duration_ns = end->duration_ns;
	attempt.cpu_ns = end->cpu_ns;
	attempt.peak_bytes = end->peak_bytes;
	attempt.last = end->kind == ACTION_FINISH;
	attempt.after_split = end->was_split;
	if (stats) {
		attempt.from_ns = stats->time.from_ns;
		attempt.until_ns = stats->time.until_ns;
		attempt.cap_bytes = stats->cap_bytes;
		attempt.steps =
			(struct journal_blob){ stats->profile.steps,
					       stats->profile.count * sizeof(struct profile_step) };
		attempt.pauses =
			(struct journal_blob){ stats->pauses,
					       stats->pause_count * sizeof(struct interval) };
	}
	return journal_add_attempt(journal, &attempt);
}

int records_add_stats(struct journal *journal, const struct stats_flush *flush)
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
