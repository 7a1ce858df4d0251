#include "runner/batch/batch.h"

#include "base/log.h"
#include "base/text.h"
#include "runner/input/manifest.h"

/* With this much output waiting for a slow reader, no more items are taken. */
#define MAX_PRINTER_BACKLOG 64

#define NAME_BYTES 100

struct batch_job {
	uint64_t number;
	char *name;
	char *path, *draft; /* with --output */
	struct limits limits;
	struct strings argv; /* from a manifest */
	char item[];
};

static void batch_free_job(struct batch_job *job)
{
	free(job->name);
	free(job->path);
	free(job->draft);
	free(job->argv.argz);
	free(job);
}

/* Escaped here, because a trace can hold only valid UTF-8. */
static char *batch_name_item(const char *item)
{
	AUTO_FREE char *brief = text_format("%.*s%s", NAME_BYTES, *item ? item : "''",
					    strlen(item) > NAME_BYTES ? "..." : "");

	return brief ? text_escape(brief) : NULL;
}

/* Takes argv. */
static int batch_submit(struct batch *batch, const char *item, const struct limits *limits,
			struct strings *argv)
{
	size_t size = strlen(item) + 1;
	struct batch_job *job = calloc(1, sizeof(*job) + size);
	struct observation submit = limits_submit(limits, ++batch->last_job);
	int err = -ENOMEM;

	if (!job)
		return err;

	memcpy(job->item, item, size);
	job->number = submit.job;
	job->limits = *limits;
	job->argv = (struct strings){ TAKE(argv->argz), argv->size };
	job->name = batch_name_item(item);
	if (batch->output)
		job->path = template_expand(
			batch->output,
			&(struct template_values){ .item = item, .job = job->number });

	if (job->name && (job->path || !batch->output))
		err = runner_submit(batch->runner, &submit, job->name, job);
	if (err)
		batch_free_job(job);
	return err;
}

static int batch_read_manifest_line(struct batch *batch, const char *line, struct manifest_job *job,
				    struct limits *limits)
{
	return manifest_parse(line, &batch->request, job, &batch->refusal) ?:
		       limits_resolve(&batch->rules, &job->request, limits, &batch->refusal);
}

const char *batch_check_manifest_line(void *context, const char *line)
{
	CLEANUP(manifest_job_free) struct manifest_job job = { 0 };
	struct batch *batch = context;
	struct limits limits;

	if (batch_read_manifest_line(batch, line, &job, &limits))
		return batch->refusal.text;

	batch->swap_was_cut |= limits.swap_was_cut;
	return NULL;
}

static int batch_submit_line(struct batch *batch, const char *line)
{
	CLEANUP(manifest_job_free) struct manifest_job job = { 0 };
	struct limits limits;
	int err;

	if (!batch->is_manifest)
		err = batch_submit(batch, line, &batch->limits, &job.argv);
	else if (batch_read_manifest_line(batch, line, &job, &limits))
		return log_fail(-EINVAL, "the manifest has changed since it was checked: %s",
				batch->refusal.text);
	else
		err = (job.shell_text ? command_add_shell(&job.argv, job.shell_text) : 0) ?:
			      batch_submit(batch, job.name, &limits, &job.argv);

	return err ? log_errno(err, "cannot queue %.100s", line) : 0;
}

static int batch_next_item(struct batch *batch, const char **item)
{
	if (batch->lines)
		return lines_next(batch->lines, item);

	*item = batch->items[batch->last_job];
	return *item ? 0 : -ENODATA;
}

static bool batch_feed(void *context, struct runner *runner)
{
	struct batch *batch = context;

	if (batch->results.err) {
		runner_fail(runner, batch->results.err);
		return false;
	}

	/* One more than can run, so that the policy always has something to hold back. */
	while (!batch->exhausted && runner_totals(runner)->queued <= batch->slots &&
	       worker_backlog(runner_printer(runner)) < MAX_PRINTER_BACKLOG) {
		const char *item;
		int err = batch_next_item(batch, &item);

		if (err == -EAGAIN)
			break;
		err = err ?: batch_submit_line(batch, item);

		batch->exhausted = err;
		batch->input_err = err == -ENODATA ? 0 : err;
	}
	return !batch->exhausted;
}

static int batch_describe(void *context, void *data, uint32_t slot, struct launch *launch)
{
	const struct batch *batch = context;
	struct batch_job *job = data;
	struct template_values values = { .item = job->item, .job = job->number, .slot = slot + 1 };

	if (job->path) {
		free(job->draft);
		job->draft = output_draft_path(job->path, job->number, launch->options.attempt);
		launch->draft = job->draft ? strdup(job->draft) : NULL;
		if (!launch->draft)
			return -ENOMEM;

		launch->options.stdout_is_draft = !(batch->command.uses & TEMPLATE_OUT);
		values.out = job->draft;
	}

	launch->options.limits = job->limits;
	if (job->argv.argz)
		return -argz_append(&launch->argv.argz, &launch->argv.size, job->argv.argz,
				    job->argv.size);

	return command_expand(&batch->command, &values, &launch->argv);
}

static void batch_conclude(void *context, void *data, const struct action *action, int spool_fds[2])
{
	struct batch *batch = context;
	struct batch_job *job = data;
	struct result result = { .action = action,
				 .name = job->name,
				 .draft = job->draft,
				 .path = job->path,
				 .spool_fds = spool_fds };
	int err = results_post(&batch->results, runner_printer(batch->runner), &result);

	if (err)
		runner_fail(batch->runner,
			    log_errno(err, "cannot deliver the output of %s", job->name));
	if (action->kind == ACTION_FINISH)
		batch_free_job(job);
}

static int batch_begin(void *context, struct runner *runner)
{
	struct batch *batch = context;
	const struct worker *reader;

	batch->runner = runner;
	if (!batch->lines)
		return 0;

	return lines_start(batch->lines, &reader) ?: runner_watch_worker(runner, reader);
}

static int batch_end(void *context, struct policy_totals *totals)
{
	struct batch *batch = context;

	totals->done -= batch->results.undelivered;
	totals->failed += batch->results.undelivered;

	/* Items of ::: that an interrupted run never reached are unfinished too. */
	while (batch->items && batch->items[totals->jobs])
		totals->jobs++;

	return batch->results.err ?: batch->input_err;
}

struct runner_client batch_client(struct batch *batch)
{
	return (struct runner_client){ .begin = batch_begin,
				       .feed = batch_feed,
				       .describe = batch_describe,
				       .conclude = batch_conclude,
				       .end = batch_end,
				       .context = batch };
}

uint64_t batch_identity(const struct batch *batch, const char *source)
{
	uint64_t hash = text_hash(text_hash(TEXT_HASH_START, source), batch->output ?: "");

	for_each_string(word, &batch->command.words)
		hash = text_hash(hash, word);
	for (char *const *item = batch->items; item && *item; item++)
		hash = text_hash(hash, *item);

	return hash;
}
