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
static void rehearsal_play_victim(int proc_fd, int ready_fd)
{
	struct process self;
	int err = process_read_pid(proc_fd, getpid(), &self) ?: process_signal(proc_fd, &self, 0);

	if (err || sigqueue(getpid(), 0, (union sigval){ 0 }))
		_exit(err ? -err : errno);

	signal(SIGTERM, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	residence_set_oom_score("0");
	file_write_all(ready_fd, "", 1);
	sleep(PATIENCE_S);
	_exit(ETIMEDOUT);
}

static void rehearsal_look(void *context, const struct hw_resident *resident)
{
	struct search *search = context;

	search->found |= resident->pid == (uint32_t)search->child.pid &&
			 resident->start_ticks == search->child.start_ticks;
}

static bool rehearsal_stop(const struct sentry *sentry, pid_t pid)
{
	struct search search = { 0 };
	struct suspect victim;

	if (process_read_pid(sentry->config.probe.proc_fd, pid, &search.child) ||
	    probe_for_each_resident(sentry->probe, rehearsal_look, &search))
		return false;

	victim = (struct suspect){ .pid = (uint64_t)pid, .start_ticks = search.child.start_ticks };
	victim_stop(sentry, &victim, GIB);
	victim_kill(sentry, &victim);

	/* Those pass over a child that is outside --cgroup, or that --ignore matches. */
	process_signal(sentry->config.probe.proc_fd, &search.child, SIGKILL);
	return search.found;
}

int rehearsal_run(const struct sentry *sentry)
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
		rehearsal_play_victim(sentry->config.probe.proc_fd, ready[1]);

	close(ready[1]);
	found = TEMP_FAILURE_RETRY(read(ready[0], &status, 1)) == 1 && rehearsal_stop(sentry, pid);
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
