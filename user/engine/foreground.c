#include "engine/foreground.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"

#define EXIT_SIGNALED 128

static bool exec_was_stopped(const struct exec *exec)
{
	enum reason reason = exec->finish.reason;

	return reason != REASON_DONE && reason != REASON_FAILED;
}

static int exec_begin(UNUSED void *context, UNUSED struct runner *runner)
{
	return 0;
}

int exec_submit(struct exec *exec, struct runner *runner, const struct observation *submit)
{
	AUTO_FREE char *name = text_escape(basename(exec->argv[0]));

	exec->submitted = true;
	return name ? runner_submit(runner, submit, name, NULL) : -ENOMEM;
}

static enum runner_next exec_feed(void *context, struct runner *runner)
{
	struct exec *exec = context;
	struct observation submit = limits_submit(&exec->limits, 1);

	if (!exec->submitted && exec_submit(exec, runner, &submit))
		runner_fail(runner, log_errno(-ENOMEM, "cannot start %s", exec->argv[0]));
	return RUNNER_DONE;
}

static int exec_describe(void *context, UNUSED void *data, UNUSED uint32_t slot,
			 struct launch *launch)
{
	const struct exec *exec = context;

	launch->options.limits = exec->limits;
	return -argz_create(exec->argv, &launch->argv.argz, &launch->argv.size);
}

static void exec_conclude(void *context, UNUSED void *data, const struct action *action)
{
	struct exec *exec = context;

	exec->finish = *action;
}

static int exec_end(void *context, UNUSED struct summary *summary, UNUSED bool delivered)
{
	struct exec *exec = context;
	bool killed = exec_was_stopped(exec) || WIFSIGNALED((int)exec->finish.status);

	/* In the background, leave the terminal's modes alone: the shell owns them. */
	if (exec->terminal_fd >= 0 && killed && tcgetpgrp(exec->terminal_fd) == getpgrp())
		tcsetattr(exec->terminal_fd, TCSANOW, &exec->modes);
	fd_close(&exec->terminal_fd);
	return 0;
}

struct runner_client exec_client(struct exec *exec)
{
	exec->terminal_fd = -1;
	for (int fd = 0; fd <= STDERR_FILENO && exec->terminal_fd < 0; fd++) {
		if (!tcgetattr(fd, &exec->modes))
			exec->terminal_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	}

	return (struct runner_client){ .begin = exec_begin,
				       .feed = exec_feed,
				       .describe = exec_describe,
				       .conclude = exec_conclude,
				       .end = exec_end,
				       .context = exec };
}

int exec_ending_signal(const struct exec *exec)
{
	return exec->finish.reason == REASON_FAILED && exec->finish.status == SIGINT ? SIGINT : 0;
}

int exec_exit_status(const struct exec *exec)
{
	int status = (int)exec->finish.status;

	if (exec_was_stopped(exec))
		return EXIT_SIGNALED + SIGKILL;

	return WIFSIGNALED(status) ? EXIT_SIGNALED + WTERMSIG(status) : WEXITSTATUS(status);
}
