/* highwater submit */
#include <limits.h>

#include "base/log.h"
#include "build/client/client.h"
#include "cli/options.h"

static int submit_main(const struct settings *settings, char **words)
{
	if (!words[0])
		return log_fail(-EINVAL, "no command was given. Try 'highwater submit --help'");
	if (settings->to.number > INT_MAX)
		return log_fail(-EINVAL, "--to: '%s' is not a pid", settings->to.text);
	if (settings->once.given && settings->safe_to_repeat.given)
		return log_fail(-EINVAL, "choose one of --once and --safe-to-repeat");

	return client_run(
		&(struct client_options){ .program = words[0],
					  .argv = words,
					  .build = (pid_t)settings->to.number,
					  .mem_bytes = settings->mem.number,
					  .once = settings->once.given,
					  .safe_to_repeat = settings->safe_to_repeat.given });
}

const struct subcommand subcommand_submit = {
	.name = "submit",
	.scope = SCOPE_SUBMIT,
	.usage = "-- COMMAND...",
	.about =
		"Run one command as a step of the enclosing build.\v"
		"The command waits for its turn, and may be stopped and run again. Its output appears "
		"when it has ended.\n\n"
		"Exit status: the command's, or 125 for an error of highwater's own. If the command does not fit, submit dies by SIGKILL, which a shell reports as 137.",
	.takes_command = true,
	.error_status = CLIENT_EXIT_OWN_ERROR,
	.main = submit_main,
};
