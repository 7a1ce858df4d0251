#include "exec/exec.h"

static enum runner_next exec_feed(void *context, struct runner *runner)
{
	struct exec *exec = context;
	struct observation submit = limits_submit(&exec->command.limits, 1);

	if (!exec->is_submitted && foreground_submit(&exec->command, runner, &submit))
		runner_fail(runner, log_errno(-ENOMEM, "cannot start %s", exec->command.argv[0]));
	exec->is_submitted = true;
	return RUNNER_DONE;
}

static int exec_describe(void *context, UNUSED void *data, UNUSED uint32_t slot,
			 struct launch *launch)
{
	const struct exec *exec = context;

	return foreground_describe(&exec->command, launch);
}

static void exec_conclude(void *context, UNUSED void *data, const struct action *end,
			  UNUSED struct attempt_stats *stats)
{
	struct exec *exec = context;

	exec->command.finish = *end;
}

static int exec_end(void *context, UNUSED struct summary *summary, UNUSED bool delivered)
{
	struct exec *exec = context;

	foreground_close(&exec->command);
	return 0;
}

struct runner_client exec_client(struct exec *exec, struct setup_options *options)
{
	struct runner_manner *manner = &options->manner;

	foreground_open(&exec->command);
	options->is_on_terminal = exec->command.terminal_fd >= 0;
	options->policy.config.slots = 1;
	options->policy.config.runs_once = true;

	/* stderr is the command's, so only the lack of BPF is worth a line. */
	manner->in_foreground = manner->hides_failures = true;
	manner->first_line = manner->last_line = manner->last_line_after_stops = LOG_LEVEL_VERBOSE;
	return (struct runner_client){ .feed = exec_feed,
				       .describe = exec_describe,
				       .conclude = exec_conclude,
				       .end = exec_end,
				       .context = exec };
}
