#include "host/cgroup/anchor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "host/cgroup/companion.h"

/* systemd signals a service's main process wherever it is, so that one needs no relay. */
static bool anchor_is_for_main_process(void)
{
	return strtol(getenv("SYSTEMD_EXEC_PID") ?: "0", NULL, 10) == getpid();
}

static void anchor_relay_signals(pid_t runner, bool relays)
{
	static const int ending[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT };
	struct pollfd watched[] = { { .fd = STDIN_FILENO }, { .events = POLLIN } };
	struct signalfd_siginfo received;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; relays && i < ARRAY_SIZE(ending); i++)
		sigaddset(&set, ending[i]);
	watched[1].fd = signalfd(-1, &set, 0);

	while (!watched[0].revents) {
		if (poll(watched, ARRAY_SIZE(watched), -1) <= 0 || !watched[1].revents ||
		    read(watched[1].fd, &received, sizeof(received)) <= 0)
			continue;

		if (getppid() == runner)
			kill(runner, (int)received.ssi_signo);

		/*
		 * systemd follows SIGTERM with SIGHUP or a second SIGTERM, which would cut --grace
		 * short.
		 */
		if (received.ssi_signo == SIGTERM)
			fd_close(&watched[1].fd);
	}
}

int anchor_start(struct anchor *anchor)
{
	bool relays = !anchor_is_for_main_process();
	pid_t runner = getpid();

	anchor->pid = companion_fork("hw-anchor", -1, &anchor->liveness_fd);
	if (!anchor->pid) {
		anchor_relay_signals(runner, relays);
		_exit(0);
	}
	if (anchor->pid < 0)
		return anchor->pid;

	/* When a pipe loses its last reader, the kernel sends its writer this signal. */
	if (fcntl(anchor->liveness_fd, F_SETOWN, runner) ||
	    fcntl(anchor->liveness_fd, F_SETSIG, SIGKILL) ||
	    fcntl(anchor->liveness_fd, F_SETFL, O_ASYNC))
		return last_error();

	return 0;
}

void anchor_stop(struct anchor *anchor, bool wait)
{
	if (anchor->liveness_fd >= 0)
		fcntl(anchor->liveness_fd, F_SETFL, 0);
	fd_close(&anchor->liveness_fd);
	if (wait && anchor->pid > 0)
		waitpid(anchor->pid, NULL, 0);
	*anchor = ANCHOR_NONE;
}
