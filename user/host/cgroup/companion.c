#include "host/cgroup/companion.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/util.h"

/*
 * So that `pkill -9 -f highwater` leaves the janitor, which then kills the jobs. The kernel puts
 * the arguments in one piece of memory, from argv[0] on.
 */
static void companion_clear_command_line(void)
{
	AUTO_CLOSE int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	char piece[KIB];
	ssize_t count;

	while ((count = read(fd, piece, sizeof(piece))) > 0)
		size += (size_t)count;
	memset(program_invocation_name, 0, size);
}

static void companion_detach(const char *name, int liveness_fd, int kept_fd)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, name);
	companion_clear_command_line();
	setsid();

	/* It must hold no pipe of the runner's open. */
	dup2(liveness_fd, STDIN_FILENO);
	closefrom(dup2(kept_fd, STDOUT_FILENO) < 0 ? STDOUT_FILENO : STDERR_FILENO);
}

pid_t companion_fork(const char *name, int kept_fd, int *liveness_fd)
{
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return last_error();

	pid = fork();
	if (!pid) {
		companion_detach(name, ends[0], kept_fd);
		return 0;
	}
	close(ends[0]);
	*liveness_fd = ends[1];
	return pid < 0 ? -EAGAIN : pid;
}
