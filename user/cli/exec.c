/* highwater exec */
#include "exec/exec.h"

#include <fnmatch.h>

#include "base/log.h"
#include "cli/options.h"
#include "cli/runner_options.h"

static bool exec_is_build_tool(const char *program)
{
	return !fnmatch(
		"@(?(g|b)make|ninja|samu|cargo|cmake|meson|scons|bazel|dpkg-buildpackage|rpmbuild)",
		basename(program), FNM_EXTMATCH);
}

static int exec_main(const struct settings *settings, char **words)
{
	struct exec exec = { .command.argv = words };
	struct request request = runner_options_request(settings);
	struct setup_options options = runner_options_setup(settings);
	struct runner_client client;
	struct setup setup;
	int err;

	if (!words[0])
		return log_fail(-EINVAL, "no command was given. Try 'highwater exec --help'");

	options.error_status = subcommand_exec.error_status;
	client = exec_client(&exec, &options);
	if (!settings->pressure.given)
		options.policy.config.pressure = 0;

	err = setup_open(&setup, &options);
	setup.runner.client = client;
	err = err ?: limit_rules_resolve(&setup.rules, &request, &exec.command.limits);
	err = err ?: setup_run(&setup);

	if (!err && reason_is_stop(exec.command.finish.reason) && exec_is_build_tool(words[0]))
		log_error(
			"exec sees a build as one job. 'highwater build -- %s ...' fits its compilers into the budget instead",
			words[0]);

	setup.result.signal = foreground_ending_signal(&exec.command) ?: setup.result.signal;
	return setup_close(&setup, err ?: foreground_exit_status(&exec.command));
}

const struct subcommand subcommand_exec = {
	.name = "exec",
	.scope = SCOPE_EXEC,
	.usage = "-- COMMAND...",
	.about =
		"Run one command, with its own stdin, stdout and terminal, within a memory limit.\v"
		"Exit status: the command's, 137 after a stop for memory, or 125 for an error of "
		"highwater's own.",
	.takes_command = true,
	.error_status = 125,
	.main = exec_main,
};
