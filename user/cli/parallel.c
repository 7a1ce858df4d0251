/* highwater parallel, which is also what a link named parallel runs. */
#include "base/log.h"
#include "batch/gnu/defaults.h"
#include "batch/gnu/dialect.h"
#include "batch/gnu/environment.h"
#include "cli/batch.h"
#include "cli/options.h"
#include "version.h"

/* These flags ask for what highwater does anyway, except in these combinations. */
static int parallel_check_flags(const struct settings *settings)
{
	const struct batch_settings *batch = &settings->batch;

	if (batch->group.given + batch->ungroup.given + settings->line_buffer.given > 1)
		return log_fail(-EINVAL, "choose one of --group, -u and --line-buffer");
	if (batch->compress.given && batch->results.given)
		return log_fail(-EINVAL, "--compress is not supported with --results");
	if (batch->noswap.given && !settings->pressure.number)
		return log_fail(-EINVAL, "--noswap goes by --pressure, which is turned off");

	return 0;
}

static int parallel_main(const struct settings *settings, char **words)
{
	char name[16];
	const char *shell = settings->batch.shell.text ?: gnu_find_shell(name, sizeof(name));
	int err;

	if (settings->batch.version.given) {
		puts("highwater parallel " HIGHWATER_VERSION
		     ", which takes the arguments of GNU parallel");
		return 0;
	}

	err = parallel_check_flags(settings) ?: gnu_environment_set(settings->batch.tmpdir.text);
	return err ?: run_batch(settings, words, shell, gnu_dialect);
}

const struct subcommand subcommand_parallel = {
	.name = "parallel",
	.scope = SCOPE_PARALLEL,
	.usage = "[COMMAND...] [::: ITEM...] [:::: FILE...]\n"
		 "--pipe COMMAND...",
	.about =
		"Run a command line of GNU parallel, within a memory budget. A link named parallel does the same.\v"
		"The words of the command are joined and run by the calling shell. A job that is stopped "
		"for memory runs again, unless it has changed its files. Remote hosts, SQL and {= =} are "
		"refused.\n\n"
		"Exit status: 0, the number of failed jobs (101 for more than 100), or 255 for another error.",
	.takes_command = true,
	.error_status = 255,
	.read_defaults = gnu_read_defaults,
	.main = parallel_main,
};
