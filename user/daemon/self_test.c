#include "daemon/self_test.h"

#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/kill.h"
#include "daemon/memlock.h"

#define FAILED "the rehearsal of a stop has failed: "

/* How long a signal that was reported as sent may take to have its effect. */
#define PATIENCE_MS 10000

/* No real stop gets this number. */
#define TEST_STOP UINT32_MAX

static int child_fd;

static void self_test_on_term(UNUSED int signal)
{
	send(child_fd, "", 1, MSG_NOSIGNAL);
}

/*
 * The child tries the system calls first, because it has the daemon's filter, and a filter may
 * answer by killing the caller. It then sends a byte when it is ready, and another for SIGTERM. It
 * exits by itself when the socket is closed.
 */
static void self_test_play_victim(int proc_fd, int fd)
{
	struct process self;
	sigset_t none;
	char byte;
	int err = process_read_pid(proc_fd, getpid(), &self) ?: process_signal(proc_fd, &self, 0);

	if (err || sigqueue(getpid(), 0, (union sigval){ 0 }))
		_exit(err ? -err : errno);

	child_fd = fd;
	signal(SIGTERM, self_test_on_term);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	memlock_set_oom_score("0");
	file_write_all(fd, "", 1);
	TEMP_FAILURE_RETRY(read(fd, &byte, 1));
	_exit(0);
}

/* Returns 1 for a byte, 0 if the child has died, and -1 if neither happens in time. */
static ssize_t self_test_await(int fd)
{
	char byte;

	if (TEMP_FAILURE_RETRY(
		    poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS)) != 1)
		return -1;

	return read(fd, &byte, 1);
}

static void self_test_ignore(UNUSED void *context, UNUSED const struct hw_process_info *info)
{
}

/* Returns NULL, or what has gone wrong. */
static const char *self_test_stop(struct daemon_sensor *sensor, pid_t pid, int fd)
{
	struct signal_outcome outcome;
	struct process child;

	/* The first listing also tells BPF which pid namespace the daemon is in. */
	if (daemon_bpf_for_each_process(sensor->bpf, self_test_ignore, NULL))
		return "BPF cannot list the processes";
	if (process_read_pid(sensor->config.bpf.proc_fd, pid, &child) ||
	    daemon_bpf_mark(sensor->bpf, pid,
			    &(struct hw_mark){ .start_ticks = child.start_ticks,
					       .kill_bytes = HW_HOST_NO_LINE,
					       .stop = sensor->stop }))
		return "the child cannot be marked in BPF";

	outcome = kill_terminate(sensor, 0).outcome;
	if (!outcome.sent && !outcome.failed)
		return "BPF and /proc disagree about the child, as in a time namespace";
	if (outcome.failed || self_test_await(fd) != 1)
		return "SIGTERM did not reach the child";

	outcome = kill_destroy(sensor).outcome;
	return outcome.failed || self_test_await(fd) ? "SIGKILL did not end the child" : NULL;
}

static int self_test_judge(int status, const char *problem)
{
	if (WIFEXITED(status) && WEXITSTATUS(status))
		return log_errno(
			-WEXITSTATUS(status), FAILED
			"pidfd_send_signal or sigqueue is refused, as by a system call filter");
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
		return log_fail(
			-EPERM,
			FAILED "a system call filter forbids pidfd_send_signal or sigqueue (SIG%s)",
			sigabbrev_np(WTERMSIG(status)));

	return problem ? log_fail(-EPERM, FAILED "%s", problem) : 0;
}

int self_test_run(struct daemon_sensor *sensor)
{
	const char *problem = "the child did not start";
	int ends[2], status = 0;
	pid_t pid;

	if (prctl(PR_CAPBSET_READ, CAP_KILL) != 1)
		return log_fail(-EPERM, FAILED
				"without CAP_KILL, other users' processes cannot be signalled");

	pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (pid < 0)
		return log_errno(last_error(), FAILED "cannot start a child");

	close(ends[pid ? 1 : 0]);
	if (!pid)
		self_test_play_victim(sensor->config.bpf.proc_fd, ends[1]);

	sensor->stop = TEST_STOP;
	if (self_test_await(ends[0]) == 1)
		problem = self_test_stop(sensor, pid, ends[0]);
	close(ends[0]);
	waitpid(pid, &status, 0);
	daemon_bpf_clear_marks(sensor->bpf, TEST_STOP);
	sensor->stop = 0;
	return self_test_judge(status, problem);
}
