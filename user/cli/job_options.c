#include "cli/job_options.h"

#include "base/log.h"
#include "base/text.h"
#include "batch/gnu/environment.h"
#include "batch/input/queue.h"
#include "batch/output/results.h"
#include "cli/parallel_values.h"

/* GNU parallel keeps a line to a little under half of what Linux allows for one argument. */
#define PARALLEL_LINE_BYTES 63000

static void job_options_chunks(const struct settings *settings, struct job_spec *job_spec)
{
	const struct batch_settings *batch = &settings->batch;
	bool counts_lines = batch->max_lines.given && !settings->max_args.given;
	const struct value *count = batch->max_replace_args.given ? &batch->max_replace_args :
				    counts_lines		  ? &batch->max_lines :
								    &settings->max_args;
	bool is_gnu = job_spec->command.syntax.is_gnu;
	bool spreads = batch->many.given || batch->many_in_context.given;

	job_spec->chunk_items = 1;
	job_spec->line_bytes = MIN(batch->max_chars.number, LINES_MAX_BYTES) ?:
				       is_gnu				     ? PARALLEL_LINE_BYTES :
									       QUEUE_LINE_BYTES;
	job_spec->refuses_long_line = batch->max_chars.given;
	job_spec->keeps_chunks = job_spec->dialect.keeps_chunks;
	if (batch->pipe.given)
		return;

	job_spec->fills_line = spreads || batch->xargs.given;
	job_spec->spread_jobs = spreads ? settings->jobs.number : 0;
	job_spec->drops_items = !count->number;
	if (count->given)
		job_spec->chunk_items = MAX(count->number, 1);
	else if (job_spec->fills_line)
		job_spec->chunk_items =
			job_spec->line_bytes / (is_gnu ? 1 : QUEUE_BYTES_PER_COLUMN);
	job_spec->command.repeats_context =
		(batch->many_in_context.given ||
		 ((batch->max_replace_args.given || batch->max_lines.given) && !batch->many.given &&
		  !batch->xargs.given)) &&
		(is_gnu || job_spec->chunk_items > 1);
}

static const char *job_options_tag(const struct settings *settings,
				   const struct template_syntax *syntax)
{
	const struct batch_settings *batch = &settings->batch;

	/* GNU parallel never sees ungrouped output, so it tags none. */
	if (syntax->is_gnu && batch->ungroup.given)
		return NULL;
	if (batch->tagstring.given)
		return *batch->tagstring.text ? batch->tagstring.all.argz : NULL;

	return settings->tag.given ? syntax->spellings[SPELLING_ITEM] ?: "{}" : NULL;
}

static int job_options_check(const struct settings *settings, const struct job_spec *job_spec)
{
	const struct batch_settings *batch = &settings->batch;
	const struct command *command = &job_spec->command;

	if (job_spec->workdir && !strcmp(job_spec->workdir, "..."))
		return log_fail(-EINVAL, "--workdir ... is not supported: name a folder");
	if (job_spec->output && job_spec->results)
		return log_fail(-EINVAL, "choose one of --output and --results");
	if (batch->pipe.given &&
	    (batch->many.given || batch->many_in_context.given || batch->xargs.given))
		return log_fail(
			-EINVAL,
			"--pipe puts no items on the command line, so it takes no -X, -m or --xargs");
	if (!batch->pipe.given && batch->header.given && batch->header.number != 1)
		return log_fail(-EINVAL, "--header takes a number of lines only with --pipe");

	return command_check_template(command, job_spec->workdir)     ?:
		       command_check_template(command, job_spec->tag) ?:
									results_check(job_spec);
}

int job_options_apply(const struct settings *settings, struct job_spec *job_spec)
{
	const struct batch_settings *batch = &settings->batch;
	struct command *command = &job_spec->command;
	int err;

	for (size_t i = 0; i < SPELLINGS; i++)
		command->syntax.spellings[i] = batch->spellings[i].text;
	command->syntax.is_gnu = job_spec->dialect.has_gnu_commands;
	command->syntax.has_plus = batch->plus.given;
	command->quotes_words = batch->quote.given;
	command->changes_folder = batch->workdir.given;
	job_options_chunks(settings, job_spec);
	command->appends_nothing =
		batch->pipe.given || (job_spec->drops_items && !command->syntax.is_gnu);

	job_spec->output = settings->output.text;
	job_spec->results = batch->results.text;
	job_spec->workdir = batch->workdir.text;
	job_spec->tag = job_options_tag(settings, &command->syntax);
	job_spec->is_safe_to_repeat = settings->safe_to_repeat.given;
	job_spec->niceness = batch->nice.given ? (int)batch->nice.number - NICENESS_OFFSET : 0;
	job_spec->echoes_to_stdout = batch->echo.given && !batch->silent.given;
	job_spec->echoes_to_stderr = batch->trace.given;
	err = job_options_check(settings, job_spec);
	return err || !job_spec->dialect.sets_gnu_variables ?
		       err :
		       gnu_environment_read_definitions(&command->definitions);
}

/* Stored state depends on the variant, so a flag's name and place here must never change. */
static uint64_t job_options_variant(const struct settings *settings,
				    const struct job_spec *job_spec)
{
	const struct command *command = &job_spec->command;
	AUTO_FREE char *names = strings_join(&command->syntax.names);
	const char *const parts[] = {
		command->syntax.is_gnu ? "parallel" : NULL,
		command->syntax.spellings[SPELLING_ITEM],
		command->syntax.names.size ? names : NULL,
		command->repeats_context ? "context" : NULL,
		job_spec->drops_items ? "no items" : NULL,
		settings->batch.pipe.given ? "pipe" : NULL,
		job_spec->workdir,
		job_spec->results,
	};
	uint64_t variant = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (parts[i])
			variant = text_hash(variant + TEXT_HASH_START + i, parts[i]);
	}
	return variant;
}

int job_options_finish(const struct settings *settings, struct job_spec *job_spec)
{
	const struct command *command = &job_spec->command;

	/* With `cmp {1} {2}`, half a chunk would be another command. */
	job_spec->keeps_chunks |= job_spec->chunk_items > 1 && command->uses & TEMPLATE_COLUMN;
	job_spec->variant = job_options_variant(settings, job_spec);
	if (!job_spec->output && command->uses & TEMPLATE_OUT)
		return log_fail(-EINVAL, "the command uses {out}, which needs --output");
	if (command->kind == COMMAND_FROM_ITEMS &&
	    (job_spec->chunk_items > 1 || command->appends_nothing))
		return log_fail(-EINVAL, "%s needs a command to give the items to",
				settings->batch.pipe.given ? "--pipe" : "-n");

	return 0;
}
