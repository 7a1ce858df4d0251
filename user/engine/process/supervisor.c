#include "engine/process/supervisor.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "host/tree.h"

enum {
	CHILDREN,
	CHANNEL,
	CHORES
};

int supervisor_become(const char *name)
{
	sigset_t children;

	prctl(PR_SET_NAME, name);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	return signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool supervisor_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	struct signalfd_siginfo signal;

	poll(fds, count, timeout_ms);
	while (fds[CHILDREN].revents && read(fds[CHILDREN].fd, &signal, sizeof(signal)) < 0 &&
	       errno == EINTR)
		;
	return fds[CHANNEL].revents;
}

bool supervisor_await(int children_fd, int fd, int timeout_ms)
{
	struct pollfd fds[] = { [CHILDREN] = { .fd = children_fd, .events = POLLIN },
				[CHANNEL] = { .fd = fd, .events = POLLIN } };

	return supervisor_poll(fds, ARRAY_SIZE(fds), timeout_ms);
}

static void supervisor_report_look(const struct supervisor *supervisor,
				   struct effect_report effects)
{
	if (*effects.deed || effects.is_suspended)
		channel_send(supervisor->channel_fd,
			     &(struct message){ .kind = MESSAGE_LOOKED, .effects = effects });
}

static void supervisor_receive(struct supervisor *supervisor)
{
	struct message message;

	if (channel_receive(supervisor->channel_fd, &message)) {
		fd_close(&supervisor->channel_fd);
		supervisor->is_sweeping = true;
		if (supervisor->orphan_grace_ns)
			tree_end_and_reap(supervisor->effects.proc_fd, supervisor->orphan_grace_ns);
	} else if (message.kind == MESSAGE_SWEEP) {
		supervisor->is_sweeping = true;
	} else {
		supervisor_report_look(supervisor,
				       effects_look_before_stop(&supervisor->effects, getpid()));
	}
}

/* Returns whether any descendant is left. */
static bool supervisor_collect(struct supervisor *supervisor)
{
	bool has_exited = false;
	struct rusage used;
	int status;
	pid_t pid;

	while ((pid = wait4(-1, &status, WNOHANG | __WALL, &used)) > 0) {
		exit_stats_add(&supervisor->ended.exit_stats, &used);
		if (pid == supervisor->command) {
			supervisor->ended.status = status;
			supervisor->command = 0;
			has_exited = true;
		}
	}

	if (!pid && has_exited)
		channel_send(supervisor->channel_fd, &(struct message){ .kind = MESSAGE_EXITED });
	return !pid;
}

/* Takes a look if one is due, and returns the milliseconds until more is to do, or -1. */
static int supervisor_keep_watch(struct supervisor *supervisor)
{
	if (supervisor->is_sweeping)
		return SWEEP_INTERVAL_MS;

	if (!effects_due_ms(&supervisor->effects))
		supervisor_report_look(supervisor, effects_look(&supervisor->effects, getpid()));
	return effects_due_ms(&supervisor->effects);
}

static void supervisor_serve(struct supervisor *supervisor)
{
	const struct supervisor_chores *chores = &supervisor->chores;
	struct pollfd fds[CHORES + SUPERVISOR_CHORE_FDS] = {
		[CHILDREN] = { .fd = supervisor->children_fd, .events = POLLIN },
		[CHANNEL] = { .fd = supervisor->channel_fd, .events = POLLIN },
		[CHORES... CHORES + SUPERVISOR_CHORE_FDS - 1] = { .fd = -1 },
	};
	/* As unsigned, -1 is the longest timeout. */
	unsigned int chores_ms = (unsigned int)chores->prepare(chores->context, fds + CHORES);
	unsigned int own_ms = (unsigned int)supervisor_keep_watch(supervisor);
	bool has_message = supervisor_poll(fds, ARRAY_SIZE(fds), (int)MIN(chores_ms, own_ms));

	chores->serve(chores->context, fds + CHORES);
	if (has_message)
		supervisor_receive(supervisor);
	if (supervisor->is_sweeping)
		tree_kill(supervisor->effects.proc_fd, getpid());
}

void supervisor_watch(struct supervisor *supervisor, pid_t command)
{
	supervisor->command = command;
	supervisor->is_sweeping = false;
	channel_send(supervisor->channel_fd,
		     &(struct message){ .kind = MESSAGE_STARTED,
					.pid = command,
					.fd = supervisor->cgroup.fd,
					.has_fd = supervisor->cgroup.fd >= 0 });
	do
		supervisor_serve(supervisor);
	while (supervisor_collect(supervisor));
}

void supervisor_end(struct supervisor *supervisor)
{
	attempt_cgroup_remove(&supervisor->cgroup, &supervisor->ended.exit_stats);
	supervisor->ended.kind = MESSAGE_ENDED;
	supervisor->ended.effects = effects_end(&supervisor->effects);
}
