#include "runner/exec.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"

#define EXIT_SIGNALED 128

static bool single_was_stopped(const struct single *single)
{
	enum reason reason = single->finish.reason;

	return reason != REASON_DONE && reason != REASON_FAILED;
}

static int single_begin(UNUSED void *context, UNUSED struct runner *runner)
{
	return 0;
}

static enum runner_wish single_feed(void *context, struct runner *runner)
{
	struct single *single = context;
	struct observation submit = limits_submit(&single->limits, 1);
	AUTO_FREE char *name = NULL;

	if (single->submitted)
		return RUNNER_DONE;

	single->submitted = true;
	name = text_escape(basename(single->argv[0]));
	if (!name || runner_submit(runner, &submit, name, NULL))
		runner_fail(runner, log_errno(-ENOMEM, "cannot start %s", single->argv[0]));
	return RUNNER_DONE;
}

static int single_describe(void *context, UNUSED void *data, UNUSED uint32_t slot,
			   struct launch *launch)
{
	const struct single *single = context;

	launch->options.limits = single->limits;
	return -argz_create(single->argv, &launch->argv.argz, &launch->argv.size);
}

static void single_conclude(void *context, UNUSED void *data, const struct action *action)
{
	struct single *single = context;

	single->finish = *action;
}

static int single_end(void *context, UNUSED struct summary *summary, UNUSED bool delivered)
{
	struct single *single = context;
	bool killed = single_was_stopped(single) || WIFSIGNALED((int)single->finish.status);

	/* From the background, the modes are the shell's. */
	if (single->terminal_fd >= 0 && killed && tcgetpgrp(single->terminal_fd) == getpgrp())
		tcsetattr(single->terminal_fd, TCSANOW, &single->modes);
	fd_close(&single->terminal_fd);
	return 0;
}

struct runner_client single_client(struct single *single)
{
	single->terminal_fd = -1;
	for (int fd = 0; fd <= STDERR_FILENO && single->terminal_fd < 0; fd++) {
		if (!tcgetattr(fd, &single->modes))
			single->terminal_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	}

	return (struct runner_client){ .begin = single_begin,
				       .feed = single_feed,
				       .describe = single_describe,
				       .conclude = single_conclude,
				       .end = single_end,
				       .context = single };
}

int single_exit_status(const struct single *single)
{
	int status = (int)single->finish.status;

	if (single_was_stopped(single))
		return EXIT_SIGNALED + SIGKILL;

	return WIFSIGNALED(status) ? EXIT_SIGNALED + WTERMSIG(status) : WEXITSTATUS(status);
}
