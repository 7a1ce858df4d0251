#include "batch/launch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "batch/output/draft.h"
#include "batch/output/results.h"
#include "engine/process/spool.h"

#define SAFE_FORM "Check it first, or pass it as an argument: sh -c 'wc \"$1\"' - {}"

int batch_name_files(const struct batch *batch, struct batch_job *job, uint64_t id)
{
	batch_job_close_spool(job);
	free(TAKE(job->spool));
	free(TAKE(job->draft));
	free(TAKE(job->problem));
	job->tries++;
	job->started_at_ns = clock_read_ns(CLOCK_REALTIME);
	job->spool =
		text_format("%s/%" PRIu64 ".%" PRIu64, batch->state.spool_folder, id, job->tries);
	job->draft = job->path ? draft_path(job->path, id, job->tries) : NULL;
	return job->spool && (job->draft || !job->path) ? 0 : -ENOMEM;
}

/* Takes ownership of text, which is NULL if it could not be allocated. */
static int batch_set_text(struct launch *launch, enum launch_text which, char *text)
{
	AUTO_FREE char *owned = text;

	return text ? launch_set_text(launch, which, text) : -ENOMEM;
}

static int batch_fill_refusal(const struct job_spec *job_spec, const struct batch_job *job,
			      const char *of_command, struct launch *launch)
{
	const char *of_path = job->path ?
				      draft_refuse_path(command_plain_template(&job_spec->command,
									       job_spec->output),
							job->path) :
				      NULL;

	if (of_command)
		return batch_set_text(
			launch, LAUNCH_REFUSAL,
			text_format("not run, because the item would not stay text: %s. " SAFE_FORM,
				    of_command));
	if (of_path)
		return batch_set_text(
			launch, LAUNCH_REFUSAL,
			text_format("not run, because its result '%.150s' %s", job->path, of_path));

	return launch_set_text(launch, LAUNCH_REFUSAL, results_refuse(job_spec, job));
}

/* The caller frees the path. It is absolute, so that it holds after the command changes folder. */
static char *batch_absolute_path(const struct batch *batch, const char *path)
{
	return *path == '/' ? strdup(path) :
			      text_format("%s/%s", batch->state.working_folder, path);
}

/* The argv of shell text has the items in variables, where a path made from one cannot be seen. */
static int batch_fill_watch(const struct job_spec *job_spec, const struct batch_job *job,
			    struct launch *launch)
{
	struct strings *command = &launch->texts[LAUNCH_WATCHED_COMMAND];
	bool is_shell_text = job_spec->command.kind == COMMAND_SHELL;
	AUTO_FREE char *script = is_shell_text ? batch_job_show(job_spec, job) : NULL;
	int err = is_shell_text ? command_add_shell(command, COMMAND_DEFAULT_SHELL, script) :
				  strings_append(command, &launch->argv);

	launch->options.earlier = job->earlier;
	for (const struct item *item = job->items; !err && item; item = item->next)
		err = strings_append(&launch->texts[LAUNCH_ITEMS], &item->columns);
	return err;
}

static int batch_fill_command(const struct batch *batch, const struct batch_job *job,
			      struct launch *launch)
{
	AUTO_FREE char *out = job->draft ? batch_absolute_path(batch, job->draft) : strdup("");
	const char *refusal = NULL;
	int err =
		out ? batch_job_argv(&batch->job_spec, job, out, &launch->argv, &refusal) : -ENOMEM;

	return err ?: batch_fill_refusal(&batch->job_spec, job, refusal, launch);
}

static int batch_echo(const struct job_spec *job_spec, const struct batch_job *job,
		      struct launch *launch)
{
	AUTO_FREE char *command = batch_job_show(job_spec, job);

	if (!command)
		return -ENOMEM;

	if (job_spec->echoes_to_stderr)
		log_line(LOG_LEVEL_ERROR, "%s", command);
	return job_spec->echoes_to_stdout ?
		       batch_set_text(launch, LAUNCH_FIRST_STDOUT, text_format("%s\n", command)) :
		       0;
}

/* Takes ownership of entry, which is NULL if it could not be allocated. */
static int batch_add_variable(struct launch *launch, char *entry)
{
	AUTO_FREE char *owned = entry;

	return strings_add(&launch->environment, entry);
}

static int batch_fill_variables(const struct batch *batch, const struct batch_job *job,
				struct launch *launch)
{
	const struct {
		const char *name;
		uint64_t value;
	} variables[] = {
		{ "PARALLEL_SEQ", job->number },
		{ "PARALLEL_JOBSLOT", job->slot + 1 },
		{ "PARALLEL_JOBSLOT0", job->slot },
		{ "PARALLEL_PID", (uint64_t)getpid() },
	};
	AUTO_FREE char *stem = batch_absolute_path(batch, job->spool);
	const char *definitions = batch->job_spec.command.definitions;
	int err = stem ? batch_add_variable(launch,
					    text_format("PARALLEL_TMP=%s" SPOOL_TEMPORARY, stem)) :
			 -ENOMEM;

	if (!err && definitions)
		err = batch_add_variable(launch, text_format("PARALLEL_ENV=%s", definitions));
	for (size_t i = 0; !err && i < ARRAY_SIZE(variables); i++)
		err = batch_add_variable(
			launch, text_format("%s=%" PRIu64, variables[i].name, variables[i].value));
	return err;
}

int batch_fill_launch(const struct batch *batch, const struct batch_job *job, struct launch *launch)
{
	const struct job_spec *job_spec = &batch->job_spec;
	int err = batch_fill_command(batch, job, launch);

	launch->options.limits = job->items->argv.size ? job->items->limits : job_spec->limits;
	launch->options.stdout_is_draft = job->draft && !(job_spec->command.uses & TEMPLATE_OUT);
	launch->options.must_read_stdin = job_spec->dialect.must_read_stdin;
	launch->options.niceness = job_spec->niceness;

	err = err ?: launch_set_text(launch, LAUNCH_SPOOL, job->spool);
	err = err ?: launch_set_text(launch, LAUNCH_DRAFT, job->draft);
	err = err ?: launch_set_text(launch, LAUNCH_STDIN, job->items->block.path);
	if (!err && !job_spec->is_safe_to_repeat)
		err = batch_fill_watch(job_spec, job, launch);
	if (!err && job_spec->workdir)
		err = batch_set_text(launch, LAUNCH_WORKDIR,
				     batch_job_expand(job_spec, job, job_spec->workdir));
	if (!err && (job_spec->echoes_to_stdout || job_spec->echoes_to_stderr))
		err = batch_echo(job_spec, job, launch);
	if (!err && job_spec->dialect.sets_gnu_variables)
		err = batch_fill_variables(batch, job, launch);
	return err;
}

static int batch_check_item(void *context, const struct item *item)
{
	const struct command *command = context;
	const struct template_values values = { &item->columns, "out", item->number, 1 };
	CLEANUP(strings_free) struct strings argv = { 0 };
	AUTO_FREE char *text = NULL;
	const char *refusal = NULL;

	if (command_expand(command, &values, &argv, &refusal) || !refusal)
		return 0;

	text = strings_join(&item->columns);
	return log_fail(-EINVAL,
			"the item '%.100s' would not stay text in this command: %s. " SAFE_FORM,
			text ?: "", refusal);
}

int batch_check_items(struct batch *batch)
{
	struct command *command = &batch->job_spec.command;

	return command_may_refuse(command) ?
		       items_visit_all(&batch->items, batch_check_item, command) :
		       0;
}
