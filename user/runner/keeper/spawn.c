#include "runner/keeper/spawn.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"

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

static int spawn_prepare_files(const struct keeper_config *config, const struct launch *launch,
			       struct message *ended)
{
	AUTO_FREE char *folder = launch->draft ? file_folder(launch->draft) : NULL;
	int err = folder ? file_make_folder(folder) : 0;

	if (err)
		return spawn_fail(ended, err, "create the folder", folder);

	while (config->spool_folder && ended->fd_count < ARRAY_SIZE(ended->fds)) {
		int fd = file_open_nameless(config->spool_folder);

		if (fd < 0)
			return spawn_fail(ended, fd, "spool output in", config->spool_folder);
		ended->fds[ended->fd_count++] = fd;
	}
	return 0;
}

static int spawn_redirect(const struct launch *launch, const int spool_fds[2])
{
	int out_fd = spool_fds[0];

	if (setsid() < 0 || dup2(spool_fds[1], STDERR_FILENO) < 0)
		return last_error();

	if (launch->options.stdout_is_draft)
		out_fd = open(launch->draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (out_fd < 0 || dup2(out_fd, STDOUT_FILENO) < 0)
		return log_errno(last_error(), "cannot write %s", launch->draft ?: "stdout");

	return 0;
}

/* In the child. Returns only on failure, with the exit status. */
static int spawn_execute(const struct keeper_config *config, const struct launch *launch,
			 const int spool_fds[2])
{
	AUTO_FREE char **argv =
		calloc(argz_count(launch->argv.argz, launch->argv.size) + 1, sizeof(*argv));
	struct rlimit address_space = { launch->options.limits.pvmem_bytes,
					launch->options.limits.pvmem_bytes };
	char attempt[24];
	int err;

	if (!argv || (config->spool_folder && spawn_redirect(launch, spool_fds)))
		return EXIT_CANNOT_RUN;

	/* For when the runner, the keeper and the reaper are all killed at once. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	snprintf(attempt, sizeof(attempt), "%" PRIu64, launch->options.attempt);
	setenv("HIGHWATER_ATTEMPT", attempt, 1);
	argz_extract(launch->argv.argz, launch->argv.size, argv);
	if (address_space.rlim_cur && setrlimit(RLIMIT_AS, &address_space))
		return log_fail(EXIT_CANNOT_RUN, "cannot set pvmem: %s", strerror(errno));

	sigprocmask(SIG_SETMASK, &config->job_signal_mask, NULL);
	execvp(argv[0], argv);

	err = log_errno(last_error(), "cannot run '%s'", argv[0]);
	return err == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

pid_t spawn_attempt(const struct keeper_config *config, int launch_fd, struct launch *launch,
		    struct confinement *confinement, struct message *ended)
{
	int err = launch_unpack(launch_fd, launch);
	pid_t pid;

	if (err)
		return spawn_fail(ended, err, "read", "the command");

	err = spawn_prepare_files(config, launch, ended);
	if (err)
		return err;

	err = confine_create(confinement, &launch->options);
	if (err)
		return spawn_fail(ended, err, "set up the cgroup", confinement->name);

	pid = confine_fork(confinement);
	if (!pid)
		_exit(spawn_execute(config, launch, ended->fds));

	return pid < 0 ? spawn_fail(ended, last_error(), "fork for", launch->argv.argz) : pid;
}
