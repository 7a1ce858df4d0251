#include "batch/output/journal_records.h"

#include "engine/process/spool.h"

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

int journal_records_add_failure(struct journal *journal, const struct job_spec *job_spec,
				const struct batch_job *job, const struct action *end)
{
	CLEANUP(strings_free) struct strings columns = { 0 };
	AUTO_FREE char *command = batch_job_show(job_spec, job);
	AUTO_CLOSE int stderr_fd = job->err.has_output ? batch_job_open_spool(job, SPOOL_ERR) : -1;
	struct journal_failure failure = { .key = job->items->identity,
					   .number = job->number,
					   .name = job->name,
					   .command = command,
					   .problem = job->problem };

	for (const struct item *item = job->items; item; item = item->next)
		strings_append(&columns, &item->columns);

	failure.items = (struct journal_blob){ columns.argz, saturating_sub(columns.size, 1) };
	return records_add_failure(journal, failure, end, job->attempt_stats, stderr_fd);
}

int journal_records_retract(struct journal *journal, const struct batch_job *job,
			    const struct action *end)
{
	int err = journal_retract_attempt(journal, end->job, job->tries);

	for (const struct item *item = job->items; item && !err; item = item->next)
		err = journal_retract_item(journal, item->identity);
	return err;
}
