/* highwater run */
#include "base/log.h"
#include "base/text.h"
#include "cli/live.h"
#include "cli/options.h"
#include "cli/rules.h"
#include "runner/batch/batch.h"
#include "runner/batch/state.h"

/* As in GNU parallel. */
#define EXIT_MANY_FAILED 101

static int run_split_words(const struct settings *settings, char **words, struct batch *batch)
{
	size_t count = 0;

	for (char **word = words; *word; word++) {
		if (!strcmp(*word, ":::") && !batch->items)
			batch->items = word + 1;
		else if (!strncmp(*word, ":::", 3) && (*word)[strspn(*word, ":+")] == '\0')
			return log_fail(-EINVAL,
					"'%s' is not supported: items come from one source", *word);
		else if (!batch->items)
			count++;
	}

	if (batch->items && settings->arg_file.given)
		return log_fail(-EINVAL, "-a and ::: both give items: use one of them");

	return command_init(&batch->command, words, count, settings->shell_text.text);
}

static int run_open_items(const struct settings *settings, struct batch *batch)
{
	const char *path = settings->arg_file.text ?: "-";
	bool typed = !strcmp(path, "-") && isatty(STDIN_FILENO);

	if (batch->items)
		return 0;
	if (typed && batch->command.kind == COMMAND_FROM_ITEMS)
		return log_fail(-EINVAL, "no command was given. Try 'highwater run --help'");
	if (typed)
		log_line(LOG_LEVEL_INFO,
			 "reading items from the terminal, one to a line; Ctrl-D ends them");

	return lines_open(path, NULL, &batch->lines);
}

static int run_open_manifest(const struct settings *settings, char **words, struct batch *batch)
{
	const struct lines_check check = { .run = batch_check_manifest_line,
					   .context = batch,
					   .spool_folder = settings->state.text };
	int err;

	if (words[0] || settings->shell_text.given || settings->arg_file.given)
		return log_fail(
			-EINVAL,
			"--manifest gives the commands, so there can be no other command or items");

	batch->is_manifest = true;
	err = lines_open(settings->manifest.text, &check, &batch->lines);
	if (!err && batch->swap_was_cut)
		log_line(LOG_LEVEL_INFO, LIMITS_SWAP_WAS_CUT);
	return err;
}

static int run_prepare(struct live *live, char **words, struct batch *batch)
{
	const struct settings *settings = live->settings;
	const char *source = settings->manifest.text ?: settings->arg_file.text ?: "-";
	int err = state_create(settings->state.text);
	uint64_t identity;

	batch->rules = live->rules;
	batch->request = rules_request(settings);
	if (settings->manifest.given)
		err = err ?: run_open_manifest(settings, words, batch);
	else
		err = err					      ?:
			      run_split_words(settings, words, batch) ?:
			      run_open_items(settings, batch)	      ?:
			      rules_resolve(&batch->rules, &batch->request, &batch->limits);

	if (!err && !batch->output && batch->command.uses & TEMPLATE_OUT)
		err = log_fail(-EINVAL, "the command uses {out}, which needs --output");
	if (!err && batch->output)
		err = output_check_template(batch->output);
	if (err)
		return err;

	/* Nothing tells what comes down a pipe, so such a run is like no other. */
	identity = batch_identity(batch, source);
	if (batch->lines && (!strcmp(source, "-") || !strncmp(source, "/dev/", 5)))
		identity += (uint64_t)getpid() << 2;

	live->runner.client = batch_client(batch);
	live->runner.keeper.spool_folder = settings->state.text;
	live->runner.keeper.lock_fd = state_lock(settings->state.text, identity);
	return MIN(live->runner.keeper.lock_fd, 0);
}

static int run_main(const struct settings *settings, char **words)
{
	struct batch batch = { .output = settings->output.text, .slots = settings->jobs.number };
	const struct policy_totals *totals;
	struct live live;
	int err = live_open(&live, settings, (struct policy_config){ .slots = batch.slots });

	err = err ?: run_prepare(&live, words, &batch);
	err = err ?: live_run(&live);

	live_close(&live);
	lines_close(batch.lines);
	command_free(&batch.command);
	outputs_free(&batch.results.outputs);

	totals = &live.result.summary.totals;
	return err ?: (int)MIN(totals->failed + totals->too_big, EXIT_MANY_FAILED);
}

const struct subcommand subcommand_run = {
	.name = "run",
	.scope = SCOPE_RUN,
	.usage = "-- COMMAND... [::: ITEM...]\n"
		 "-c 'SHELL TEXT' [::: ITEM...]\n"
		 "< COMMAND-LINES\n"
		 "--manifest FILE",
	.about =
		"Run one job for each item, within a memory budget. Items come from :::, -a or stdin.\v"
		"Placeholders: {} the item, {.} without its extension, {/} its last part, {//} its "
		"folder, {/.} its last part without the extension, {#} the job's number, {%} its slot, "
		"{out} the file that --output will publish. With none, the item is appended.\n\n"
		"Sizes are powers of 1024 (512M, 1.5G). Times take ms, s, m or h.\n\n"
		"Exit status: 0, the number of failed jobs (101 for more than 100), or 255 for an "
		"error of highwater's own.",
	.takes_command = true,
	.error_status = 255,
	.main = run_main,
};
