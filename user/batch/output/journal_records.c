#include "batch/output/journal_records.h"

#include <sys/stat.h>

#include "engine/process/spool.h"

/* How much of the end of a failed job's stderr is kept. */
#define STDERR_TAIL_BYTES (2 * KIB)

static int journal_records_add_items(struct journal *journal, const struct batch_job *job,
				     const struct action *end, const char *real_path)
{
	int err = 0;

	for (const struct item *item = job->items; item && !err; item = item->next) {
		const struct strings *text = item->argv.size ? &item->argv : &item->columns;
		const struct journal_item record = {
			.key = item->identity,
			.text = { text->argz, saturating_sub(text->size, 1) },
			.done = end->reason == REASON_DONE,
			.duration_ns = end->duration_ns / job->count,
			.peak_bytes = end->peak_bytes,
			.path = job->path ?: real_path,
			.real_path = real_path,
		};

		err = journal_add_item(journal, &record);
	}
	return err;
}

int journal_records_add_attempt(struct journal *journal, const struct batch_job *job,
				const struct action *end, const char *tag, const char *real_path)
{
	const struct journal_attempt attempt = {
		.name = job->name,
		.position = job->position,
		.items = job->count,
		.slot = job->slot,
		.input_bytes = batch_job_input_bytes(job),
		.attempt = job->tries,
		.started_at_ns = job->started_at_ns,
		.output = job->path,
		.tag = tag,
	};
	int err = records_add_attempt(journal, attempt, &job->request, end, job->attempt_stats);

	if (err || end->kind != ACTION_FINISH || end->reason == REASON_INTERRUPT)
		return err;

	return journal_records_add_items(journal, job, end, real_path);
}

/* If the tail starts within a line, that line is left out, unless it is the only one. */
static struct journal_blob journal_records_read_stderr(const struct batch_job *job, char *tail)
{
	AUTO_CLOSE int fd = job->err.has_output ? batch_job_open_spool(job, SPOOL_ERR) : -1;
	struct stat file = { 0 };
	off_t start =
		fd < 0 || fstat(fd, &file) ? 0 : MAX(file.st_size - (off_t)STDERR_TAIL_BYTES, 0);
	ssize_t size = fd < 0 ? 0 : pread(fd, tail, STDERR_TAIL_BYTES, start);
	const char *newline = start && size > 1 ? memchr(tail, '\n', (size_t)size - 1) : NULL;
	size_t skipped = newline ? (size_t)(newline + 1 - tail) : 0;

	return (struct journal_blob){ tail + skipped, (size_t)MAX(size, 0) - skipped };
}

int journal_records_add_failure(struct journal *journal, const struct job_spec *job_spec,
				const struct batch_job *job, const struct action *end)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	AUTO_FREE char *command = batch_job_show(job_spec, job);
	uint64_t key = job->items->identity;
	char tail[STDERR_TAIL_BYTES];

	for (const struct item *item = job->items; item; item = item->next)
		strings_append(&columns, &item->columns);

	return journal_add_failure(
		journal,
		&(struct journal_failure){
			.key = key,
			.number = job->number,
			.name = job->name,
			.command = command,
			.reason = record_reason_name(end->reason),
			.items = { columns.argz, saturating_sub(columns.size, 1) },
			.status = end->status,
			.problem = job->problem,
			.duration_ns = end->duration_ns,
			.peak_bytes = end->peak_bytes,
			.cap_bytes = job->attempt_stats ? job->attempt_stats->cap_bytes : 0,
			.stderr_tail = journal_records_read_stderr(job, tail),
		});
}

int journal_records_retract(struct journal *journal, const struct batch_job *job,
			    const struct action *end)
{
	int err = journal_retract_attempt(journal, end->job, job->tries);

	for (const struct item *item = job->items; item && !err; item = item->next)
		err = journal_retract_item(journal, item->identity);
	return err;
}
