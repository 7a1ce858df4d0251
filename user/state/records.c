#include "state/records.h"

#include <sys/stat.h>

/* How much of the end of a failed job's stderr is kept. */
#define STDERR_TAIL_BYTES (2 * KIB)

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

/* If the tail starts within a line, that line is left out, unless it is the only one. */
static struct journal_blob records_read_tail(int fd, char *tail)
{
	struct stat file = { 0 };
	off_t start =
		fd < 0 || fstat(fd, &file) ? 0 : MAX(file.st_size - (off_t)STDERR_TAIL_BYTES, 0);
	ssize_t size = fd < 0 ? 0 : pread(fd, tail, STDERR_TAIL_BYTES, start);
	const char *newline = start && size > 1 ? memchr(tail, '\n', (size_t)size - 1) : NULL;
	size_t skipped = newline ? (size_t)(newline + 1 - tail) : 0;

	return (struct journal_blob){ tail + skipped, (size_t)MAX(size, 0) - skipped };
}

int records_add_failure(struct journal *journal, struct journal_failure failure,
			const struct action *end, struct attempt_stats *stats, int stderr_fd)
{
	AUTO_FREE char *stack = stats ? stack_sampler_finish(&stats->sampler) : NULL;
	char tail[STDERR_TAIL_BYTES];

	failure.reason = record_reason_name(end->reason);
	failure.status = end->status;
	failure.duration_ns = end->duration_ns;
	failure.peak_bytes = end->peak_bytes;
	failure.cap_bytes = stats ? stats->cap_bytes : 0;
	failure.stderr_tail = records_read_tail(stderr_fd, tail);
	failure.stack = stack;
	return journal_add_failure(journal, &failure);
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
