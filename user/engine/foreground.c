#include "engine/foreground.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/text.h"

void foreground_open(struct foreground *foreground)
{
	foreground->terminal_fd = -1;
	for (int fd = 0; fd <= STDERR_FILENO && foreground->terminal_fd < 0; fd++) {
		if (!tcgetattr(fd, &foreground->modes))
			foreground->terminal_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	}
}

void foreground_close(struct foreground *foreground)
{
	int fd = foreground->terminal_fd;
	bool was_killed =
		foreground_was_stopped(foreground) || WIFSIGNALED((int)foreground->finish.status);

	/* In the background, leave the terminal's modes alone: the shell owns them. */
	if (fd >= 0 && was_killed && tcgetpgrp(fd) == getpgrp())
		tcsetattr(fd, TCSANOW, &foreground->modes);
	fd_close(&foreground->terminal_fd);
}

int foreground_submit(const struct foreground *foreground, struct runner *runner,
		      const struct observation *submit)
{
	AUTO_FREE char *name = text_escape(basename(foreground->argv[0]));

	return name ? runner_submit(runner, submit, name, NULL) : -ENOMEM;
}

int foreground_describe(const struct foreground *foreground, struct launch *launch)
{
	launch->options.limits = foreground->limits;
	return -argz_create(foreground->argv, &launch->argv.argz, &launch->argv.size);
}

bool foreground_was_stopped(const struct foreground *foreground)
{
	enum reason reason = foreground->finish.reason;

	return reason != REASON_DONE && reason != REASON_FAILED;
}

int foreground_ending_signal(const struct foreground *foreground)
{
	const struct action *finish = &foreground->finish;

	return finish->reason == REASON_FAILED && finish->status == SIGINT ? SIGINT : 0;
}

int foreground_exit_status(const struct foreground *foreground)
{
	int status = (int)foreground->finish.status;

	if (foreground_was_stopped(foreground))
		return EXIT_SIGNALED + SIGKILL;

	return WIFSIGNALED(status) ? EXIT_SIGNALED + WTERMSIG(status) : WEXITSTATUS(status);
}
