#include "engine/process/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "engine/process/reaper.h"
#include "engine/process/supervisor.h"
#include "host/tree.h"

/* The code from here to keeper_start() runs in the keeper process. */
struct keeper_state {
	const struct keeper_config *config;
	int fd, children_fd;
	struct process_list reapers;
};

/*
 * Closes the runner's own descriptors, which are all close-on-exec. Those that the caller passed
 * down, as with <(...), stay open for the jobs.
 */
static void keeper_close_runner_fds(int fd, const struct keeper_config *config)
{
	AUTO_CLOSEDIR DIR *fds = file_open_folder(config->proc_fd, "self/fd");
	const struct dirent *entry;

	while (fds && (entry = readdir(fds))) {
		int other = (int)strtol(entry->d_name, NULL, 10);

		if (other > STDERR_FILENO && other != fd && other != dirfd(fds) &&
		    other != config->proc_fd && other != config->lock_fd &&
		    other != config->cgroups->jobs_fd && other != config->cgroups->liveness_fd &&
		    fcntl(other, F_GETFD) == FD_CLOEXEC)
			close(other);
	}
}

static bool keeper_is_reaper(const struct keeper_state *keeper, pid_t pid)
{
	for (size_t i = 0; i < keeper->reapers.count; i++) {
		if (keeper->reapers.at[i].pid == pid)
			return true;
	}
	return false;
}

static void keeper_fork_reaper(struct keeper_state *keeper, int fd)
{
	pid_t pid;

	/*
	 * Grow the list before forking: a reaper that is not listed would be killed as an orphan.
	 */
	if (process_list_add(&keeper->reapers, &(struct process){ 0 }))
		return;

	pid = fork();
	if (!pid) {
		close(keeper->fd);
		close(keeper->children_fd);
		reaper_run(fd, keeper->config);
		_exit(0);
	}
	keeper->reapers.at[keeper->reapers.count - 1].pid = pid;
}

/*
 * Kills the processes that a dead reaper has left, and returns whether there were any. The reaper
 * is left a zombie, so that its pid is not reused while the runner treats it as a job's root.
 */
static bool keeper_kill_orphans(const struct keeper_state *keeper)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	bool found = false;

	tree_list(keeper->config->proc_fd, getpid(), &list);
	for (size_t i = 0; i < list.count; i++) {
		pid_t pid = list.at[i].pid;

		if (list.at[i].parent != getpid() || keeper_is_reaper(keeper, pid))
			continue;

		found = true;
		kill(pid, SIGKILL);
		tree_kill(keeper->config->proc_fd, pid);
		waitpid(pid, NULL, WNOHANG | __WALL);
	}
	return found;
}

static void keeper_serve(struct keeper_state *keeper)
{
	struct message message;
	bool sweeping = false;

	for (;;) {
		if (!supervisor_await(keeper->children_fd, keeper->fd,
				      sweeping ? SWEEP_INTERVAL_MS : -1)) {
			sweeping = keeper_kill_orphans(keeper);
			continue;
		}
		if (channel_receive(keeper->fd, &message))
			return;

		keeper_fork_reaper(keeper, message.fd);
		close(message.fd);
	}
}

/* The reapers have seen their own channels close, and are ending their jobs. */
static void keeper_await_reapers(struct keeper_state *keeper)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0) {
		if (!pid)
			supervisor_await(keeper->children_fd, -1,
					 keeper_kill_orphans(keeper) ? SWEEP_INTERVAL_MS : -1);
	}
}

static void keeper_run(int fd, const struct keeper_config *config)
{
	struct keeper_state keeper = { .config = config, .fd = fd };
	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	/* Jobs inherit this stdin. The keeper must not keep the runner's output pipes open. */
	for (int standard = 0; standard <= STDERR_FILENO; standard++)
		dup2(null_fd, standard);

	setsid();
	keeper.children_fd = supervisor_become("hw-keeper");
	if (null_fd < 0 || keeper.children_fd < 0)
		return;

	keeper_serve(&keeper);
	keeper_await_reapers(&keeper);
}

int keeper_start(struct keeper *keeper, const struct keeper_config *config)
{
	sigset_t all, before;
	int fds[2];
	int err = channel_open(fds);

	if (err)
		return err;

	/* If the keeper is killed, the runner adopts the reapers, so their pids are not reused. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	*keeper = (struct keeper){ .config = config, .pid = fork(), .fd = fds[0] };
	if (!keeper->pid) {
		if (run_cgroups_enter(config->cgroups))
			_exit(EXIT_FAILURE);
		keeper_close_runner_fds(fds[1], config);
		(config->in_foreground ? reaper_run : keeper_run)(fds[1], config);
		_exit(0);
	}

	err = keeper->pid < 0 ? last_error() : 0;
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(fds[1]);
	fcntl(keeper->fd, F_SETFL, O_NONBLOCK);
	return err;
}

static int keeper_request_reaper(const struct keeper *keeper)
{
	struct message request = { .kind = MESSAGE_NEW_REAPER, .has_fd = true };
	int fds[2];
	int err = channel_open(fds);

	if (err)
		return err;

	/* If the send fails, the caller sees the new channel as closed. */
	request.fd = fds[1];
	channel_send(keeper->fd, &request);
	close(fds[1]);
	return fds[0];
}

int keeper_new_reaper(struct keeper *keeper)
{
	return keeper->config->in_foreground ? fd_take(&keeper->fd) : keeper_request_reaper(keeper);
}

void keeper_finish(struct keeper *keeper, bool wait)
{
	if (keeper->pid <= 0)
		return;

	/* A keeper that somebody has suspended would hold the state lock for ever. */
	fd_close(&keeper->fd);
	kill(keeper->pid, SIGCONT);
	if (wait)
		waitpid(keeper->pid, NULL, 0);
	keeper->pid = 0;
}
