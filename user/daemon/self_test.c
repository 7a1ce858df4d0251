#include "daemon/self_test.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/kill.h"
#include "daemon/memlock.h"
#include "host/process.h"

#define FAILED "the rehearsal of a stop has failed: "

/* If no signal has ended the child by then, none will. */
#define PATIENCE_S 60

struct search {
	struct process child;
	bool found;
};

/*
 * The child tries the system calls first. It has the daemon's filter, which may answer with a
 * signal that nothing can catch. It then writes to ready_fd, and waits to be stopped.
 */
static void self_test_play_victim(int proc_fd, int ready_fd)
{
	struct process self;
	int err = process_read_pid(proc_fd, getpid(), &self) ?: process_signal(proc_fd, &self, 0);

	if (err || sigqueue(getpid(), 0, (union sigval){ 0 }))
		_exit(err ? -err : errno);

	signal(SIGTERM, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	memlock_set_oom_score("0");
	file_write_all(ready_fd, "", 1);
	sleep(PATIENCE_S);
	_exit(ETIMEDOUT);
}

static void self_test_look(void *context, const struct hw_process_info *info)
{
	struct search *search = context;

	search->found |= info->pid == (uint32_t)search->child.pid &&
			 info->start_ticks == search->child.start_ticks;
}

static bool self_test_stop(const struct daemon_sensor *sensor, pid_t pid)
{
	struct search search = { 0 };
	struct candidate victim;

	if (process_read_pid(sensor->config.bpf.proc_fd, pid, &search.child) ||
	    daemon_bpf_for_each_process(sensor->bpf, self_test_look, &search))
		return false;

	victim =
		(struct candidate){ .pid = (uint64_t)pid, .start_ticks = search.child.start_ticks };
	victim_stop(sensor, &victim, GIB);
	victim_kill(sensor, &victim);

	/* Those pass over a child that is outside --cgroup, or that --ignore matches. */
	process_signal(sensor->config.bpf.proc_fd, &search.child, SIGKILL);
	return search.found;
}

int self_test_run(const struct daemon_sensor *sensor)
{
	int ready[2], status = 0;
	bool found;
	pid_t pid;

	if (prctl(PR_CAPBSET_READ, CAP_KILL) != 1)
		return log_fail(-EPERM, FAILED
				"without CAP_KILL, other users' processes cannot be signalled");

	pid = pipe2(ready, O_CLOEXEC) ? -1 : fork();
	if (pid < 0)
		return log_errno(last_error(), FAILED "cannot start a child");
	if (!pid)
		self_test_play_victim(sensor->config.bpf.proc_fd, ready[1]);

	close(ready[1]);
	found = TEMP_FAILURE_RETRY(read(ready[0], &status, 1)) == 1 && self_test_stop(sensor, pid);
	close(ready[0]);
	waitpid(pid, &status, 0);

	if (WIFEXITED(status))
		return log_errno(
			-WEXITSTATUS(status), FAILED
			"pidfd_send_signal or sigqueue is refused, as by a system call filter");
	if (WTERMSIG(status) != SIGKILL)
		return log_fail(
			-EPERM,
			FAILED "a system call filter forbids pidfd_send_signal or sigqueue (SIG%s)",
			sigabbrev_np(WTERMSIG(status)));

	return found ? 0 :
		       log_fail(-ESRCH, FAILED
				"BPF and /proc disagree about the child, as in a time namespace");
}
