/* highwater run */
#include "batch/input/command.h"
#include "cli/batch.h"
#include "cli/options.h"

static int run_main(const struct settings *settings, char **words)
{
	return run_batch(settings, words, settings->batch.shell.text ?: COMMAND_DEFAULT_SHELL,
			 (struct dialect){ 0 });
}

const struct subcommand subcommand_run = {
	.name = "run",
	.scope = SCOPE_RUN,
	.usage = "-- COMMAND... [::: ITEM...]\n"
		 "-c 'SHELL TEXT' [::: ITEM...]\n"
		 "< COMMAND-LINES\n"
		 "--manifest FILE",
	.about =
		"Run one job for each item, within a memory budget. Items come from :::, ::::, -a or stdin.\v"
		"Placeholders: {} the item, {.} without its extension, {/} its last part, {//} its "
		"folder, {/.} its last part without the extension, {1} its first column, {#} the job's number, {%} its slot, "
		"{out} the file that --output will publish. With none, the item is appended.\n\n"
		"Sizes are powers of 1024 (512M, 1.5G). Times take ms, s, m or h.\n\n"
		"Exit status: 0, the number of failed and unfinished jobs (101 for more than 100), or 255 for an "
		"error of highwater's own.",
	.takes_command = true,
	.error_status = 255,
	.main = run_main,
};
