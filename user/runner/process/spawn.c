#include "runner/process/spawn.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "runner/process/spool.h"

/* As in the shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int spawn_fail(struct message *ended, int err, const char *what, const char *path)
{
	snprintf(ended->error, sizeof(ended->error), "cannot %s %.150s: %s", what, path,
		 strerror(-err));
	ended->status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
	return err;
}

static int spawn_open_spool(const struct launch *launch, int spool_fds[2])
{
	const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
	const char *stem = launch_spool(launch);

	spool_fds[0] = spool_open(stem, SPOOL_OUT, flags);
	spool_fds[1] = spool_fds[0] < 0 ? spool_fds[0] : spool_open(stem, SPOOL_ERR, flags);
	if (spool_fds[1] < 0)
		return spool_fds[1];

	return launch_draft(launch) ? spool_note_draft(stem, launch_draft(launch)) : 0;
}

static int spawn_prepare_files(const struct launch *launch, int spool_fds[2], struct message *ended)
{
	AUTO_FREE char *folder = launch_draft(launch) ? file_folder(launch_draft(launch)) : NULL;
	int err = launch_spool(launch) ? spawn_open_spool(launch, spool_fds) : 0;

	ended->error_is_ours = err;
	if (err)
		return spawn_fail(ended, err, "spool output at", launch_spool(launch));

	err = folder ? file_make_folder(folder) : 0;
	return err ? spawn_fail(ended, err, "create the folder", folder) : 0;
}

static void spawn_close_spool(int (*spool_fds)[2])
{
	fd_close(&(*spool_fds)[0]);
	fd_close(&(*spool_fds)[1]);
}

static int spawn_redirect(const struct launch *launch, const int spool_fds[2])
{
	int out_fd = spool_fds[0];

	if (setsid() < 0 || dup2(spool_fds[1], STDERR_FILENO) < 0)
		return last_error();

	if (launch->options.stdout_is_draft)
		out_fd = open(launch_draft(launch), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (out_fd < 0 || dup2(out_fd, STDOUT_FILENO) < 0)
		return log_errno(last_error(), "cannot write %s", launch_draft(launch) ?: "stdout");

	return 0;
}

/*
 * Runs in the child, which after vfork() shares the reaper's memory. Returns only on failure, with
 * the exit status.
 */
static int spawn_execute(const struct keeper_config *config, const struct launch *launch,
			 char *const *argv, const int spool_fds[2])
{
	struct rlimit address_space = { launch->options.limits.pvmem_bytes,
					launch->options.limits.pvmem_bytes };
	int err;

	if (!config->is_exec && spawn_redirect(launch, spool_fds))
		return EXIT_CANNOT_RUN;

	/*
	 * Kills the command even if the runner, the keeper and the reaper are all killed at once.
	 */
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	if (address_space.rlim_cur && setrlimit(RLIMIT_AS, &address_space))
		return log_fail(EXIT_CANNOT_RUN, "cannot set pvmem: %s", strerror(errno));

	sigprocmask(SIG_SETMASK, &config->job_signal_mask, NULL);
	execvp(argv[0], argv);

	err = log_errno(last_error(), "cannot run '%s'", argv[0]);
	return err == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/*
 * Uses vfork() where it can, because copying the reaper's address space is a fifth of the cost of a
 * short job. glibc cannot vfork into a cgroup. `exec` cannot use it either: its child is in the
 * caller's process group, so Ctrl-Z could suspend the child and leave the reaper blocked.
 */
static pid_t spawn_fork(const struct keeper_config *config, const struct launch *launch,
			const struct attempt_cgroup *cgroup, char *const *argv,
			const int spool_fds[2])
{
	bool use_vfork = cgroup->fd < 0 && !config->is_exec;
	/* NOLINTNEXTLINE: the reaper has one thread and no signal handlers */
	pid_t pid = use_vfork ? vfork() : attempt_cgroup_fork(cgroup);

	if (!pid)
		_exit(spawn_execute(config, launch, argv, spool_fds)); /* NOLINT: as above */

	return pid < 0 ? last_error() : pid;
}

static pid_t spawn_command(const struct keeper_config *config, const struct launch *launch,
			   const struct attempt_cgroup *cgroup, const int spool_fds[2])
{
	AUTO_FREE char **argv =
		calloc(argz_count(launch->argv.argz, launch->argv.size) + 1, sizeof(*argv));
	char attempt[24];

	snprintf(attempt, sizeof(attempt), "%" PRIu64, launch->options.attempt);
	if (!argv || setenv("HIGHWATER_ATTEMPT", attempt, 1))
		return -ENOMEM;

	argz_extract(launch->argv.argz, launch->argv.size, argv);
	return spawn_fork(config, launch, cgroup, argv, spool_fds);
}

pid_t spawn_attempt(const struct keeper_config *config, int launch_fd, struct launch *launch,
		    struct attempt_cgroup *cgroup, struct message *ended)
{
	CLEANUP(spawn_close_spool) int spool_fds[2] = { -1, -1 };
	int err = launch_unpack(launch_fd, launch);
	pid_t pid;

	if (err)
		return spawn_fail(ended, err, "read", "the command");

	err = spawn_prepare_files(launch, spool_fds, ended);
	if (err)
		return err;

	err = attempt_cgroup_create(cgroup, &launch->options);
	if (err)
		return spawn_fail(ended, err, "set up the cgroup", cgroup->name);

	pid = spawn_command(config, launch, cgroup, spool_fds);
	return pid < 0 ? spawn_fail(ended, pid, "fork for", launch->argv.argz) : pid;
}
