/* highwater exec */
#include "runner/exec.h"
#include "base/log.h"
#include "runner/limit_rules.h"
#include "runner/setup.h"
#include "cli/options.h"

static int exec_main(const struct settings *settings, char **words)
{
	struct exec exec = { .argv = words };
	struct request request = rules_request(settings);
	struct runner_client client;
	struct live live;
	int err;

	if (!words[0])
		return log_fail(-EINVAL, "no command was given. Try 'highwater exec --help'");

	/* To a shell on a terminal, SIGSTOP is Ctrl-Z: it would go on to its next command. */
	client = exec_client(&exec);
	err = live_open(&live, settings,
			(struct policy_config){ .slots = 1,
						.is_exec = true,
						.never_pause = exec.terminal_fd >= 0 });
	live.runner.client = client;
	err = err ?: rules_resolve(&live.rules, &request, &exec.limits);
	err = err ?: live_run(&live);

	/* A shell ends its script at Ctrl-C only if the command has died by it. */
	if (exec.finish.reason == REASON_FAILED && exec.finish.status == SIGINT)
		live.result.signal = SIGINT;
	live_close(&live);
	return err ?: exec_exit_status(&exec);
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
