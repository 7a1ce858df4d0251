#include "build/client/guard.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "host/tree.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

int guard_exec(const char *program, char *const *argv)
{
	execvp(program, argv);
	return log_errno(last_error(), "cannot run '%s'", program) == -ENOENT ? EXIT_NOT_FOUND :
										EXIT_CANNOT_RUN;
}

static int guard_become_command(const struct guard *guard)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, &guard->command_signal_mask, NULL);
	return guard_exec(guard->program, guard->argv);
}

/* Returns false when no descendant is left. Sets *command to 0 once that has exited. */
static bool guard_collect(const struct guard *guard, pid_t *command)
{
	struct guard_report report = { 0 };
	bool has_exited = false;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		if (pid == *command) {
			report.status = status;
			has_exited = true;
			*command = 0;
		}
	}

	report.has_leftovers = !pid;
	if (has_exited)
		file_write_all(guard->report_fd, &report, sizeof(report));
	return !pid;
}

bool guard_run(const struct guard *guard)
{
	siginfo_t signal;
	sigset_t all;
	pid_t command;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, "hw-guard");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGCHLD);

	command = vfork(); /* NOLINT: the guard has one thread and no signal handlers */
	if (!command)
		_exit(guard_become_command(guard)); /* NOLINT: as above */
	if (command < 0) {
		log_error("cannot fork for '%s': %s", guard->program, strerror(errno));
		file_write_all(guard->report_fd,
			       &(struct guard_report){ .status = W_EXITCODE(EXIT_CANNOT_RUN, 0) },
			       sizeof(struct guard_report));
		return true;
	}

	while (getppid() == guard->client) {
		if (!guard_collect(guard, &command))
			return getppid() == guard->client;
		if (sigwaitinfo(&all, &signal) > 0 && signal.si_code == SI_QUEUE &&
		    signal.si_pid == guard->client && command)
			kill(command, signal.si_value.sival_int);
	}
	tree_kill_and_reap();
	return false;
}
