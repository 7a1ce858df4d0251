#include "engine/process/reaper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "engine/process/spawn.h"
#include "engine/process/spool.h"
#include "engine/process/tethers.h"
#include "host/tree.h"

struct reaper {
	const struct keeper_config *config;
	int fd; /* -1 once the runner has gone */
	struct launch launch;
	struct attempt_cgroup cgroup;
	struct tethers tethers;
	struct relay relay;
	struct effects effects;
	struct message ended;
	pid_t command; /* 0 once it has exited */
	bool busy;
	bool sweeping;
};

int reaper_become(const char *name)
{
	sigset_t children;

	prctl(PR_SET_NAME, name);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	return signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* relay may be NULL. */
static bool reaper_await_and_relay(int children_fd, int fd, int timeout_ms, struct relay *relay)
{
	struct pollfd fds[2 + RELAY_STREAMS] = { { .fd = children_fd, .events = POLLIN },
						 { .fd = fd, .events = POLLIN } };
	struct signalfd_siginfo signal;

	if (relay)
		relay_prepare_poll(relay, fds + 2);
	poll(fds, relay ? ARRAY_SIZE(fds) : 2, timeout_ms);
	if (relay)
		relay_copy(relay, fds + 2);

	while (fds[0].revents && read(children_fd, &signal, sizeof(signal)) < 0 && errno == EINTR)
		;
	return fds[1].revents;
}

bool reaper_await(int children_fd, int fd, int timeout_ms)
{
	return reaper_await_and_relay(children_fd, fd, timeout_ms, NULL);
}

static void reaper_end(struct reaper *reaper)
{
	const char *spool = launch_text(&reaper->launch, LAUNCH_SPOOL);

	tethers_end(&reaper->tethers);
	attempt_cgroup_remove(&reaper->cgroup, &reaper->ended.exit_stats);
	relay_drain(&reaper->relay);
	reaper->ended.effects = effects_end(&reaper->effects);
	spawn_note_output(&reaper->launch, &reaper->relay, &reaper->ended);

	/* Linux limits the descriptors that a user has in flight. The files have names too. */
	if (channel_send(reaper->fd, &reaper->ended) == -ETOOMANYREFS)
		channel_send_without_fds(reaper->fd, &reaper->ended);
	relay_close(&reaper->relay);

	/* With the runner gone, nothing will deliver the spooled output. */
	if (reaper->fd < 0 && spool)
		spool_discard(spool);

	reaper->busy = false;
	reaper->sweeping = false;
}

static void reaper_launch(struct reaper *reaper, int launch_fd)
{
	reaper->ended = (struct message){ .kind = MESSAGE_ENDED };
	reaper->busy = true;

	launch_free(&reaper->launch);
	reaper->command = spawn_attempt(reaper->config, launch_fd, &reaper->launch, &reaper->cgroup,
					&reaper->relay, &reaper->effects, &reaper->ended);
	if (reaper->command < 0) {
		reaper_end(reaper);
		return;
	}

	tethers_begin(&reaper->tethers, reaper->command, !reaper->config->is_exec,
		      launch_orphan_signal(&reaper->launch.options));

	/*
	 * Leave the caller's session. Otherwise the job's exit could orphan the caller's process
	 * group, which makes the kernel send SIGHUP.
	 */
	if (reaper->config->is_exec)
		setsid();
	channel_send(reaper->fd, &(struct message){ .kind = MESSAGE_STARTED,
						    .pid = reaper->command,
						    .has_files_at_risk = effects_has_files_at_risk(
							    &reaper->effects),
						    .fd = reaper->cgroup.fd,
						    .has_fd = reaper->cgroup.fd >= 0 });
}

static void reaper_report_look(const struct reaper *reaper, struct effect_report effects)
{
	if (*effects.deed || effects.is_suspended)
		channel_send(reaper->fd,
			     &(struct message){ .kind = MESSAGE_LOOKED, .effects = effects });
}

static void reaper_receive(struct reaper *reaper)
{
	struct message message;

	if (channel_receive(reaper->fd, &message)) {
		fd_close(&reaper->fd);
		reaper->sweeping = true;
		if (reaper->busy && reaper->launch.options.is_build_tool)
			tree_end_and_reap(reaper->config->proc_fd, LAUNCH_ORPHAN_GRACE_MS * MS_NS);
	} else if (message.kind == MESSAGE_LAUNCH) {
		reaper_launch(reaper, message.fd);
		close(message.fd);
	} else if (message.kind == MESSAGE_SWEEP) {
		reaper->sweeping = reaper->busy;
	} else if (reaper->busy) {
		reaper_report_look(reaper, effects_look_before_stop(&reaper->effects, getpid()));
	}
}

static void reaper_collect(struct reaper *reaper)
{
	bool exited = false;
	struct rusage used;
	int status;
	pid_t pid;

	while ((pid = wait4(-1, &status, WNOHANG | __WALL, &used)) > 0) {
		exit_stats_add(&reaper->ended.exit_stats, &used);
		if (pid == reaper->command) {
			reaper->ended.status = status;
			reaper->command = 0;
			exited = true;
		}
	}

	if (pid < 0)
		reaper_end(reaper);
	else if (exited)
		channel_send(reaper->fd, &(struct message){ .kind = MESSAGE_EXITED });
}

/* Does what is due, and returns the milliseconds until more is, or -1. */
static int reaper_keep_watch(struct reaper *reaper)
{
	int timeout_ms;

	if (reaper->sweeping || !reaper->busy)
		return reaper->sweeping ? SWEEP_INTERVAL_MS : -1;

	timeout_ms = tethers_update(&reaper->tethers, reaper->config->proc_fd);
	if (!effects_due_ms(&reaper->effects))
		reaper_report_look(reaper, effects_look(&reaper->effects, getpid()));
	return reaper->effects.is_watching ? MIN(timeout_ms, effects_due_ms(&reaper->effects)) :
					     timeout_ms;
}

static uint64_t reaper_count_held(const void *relay)
{
	return relay_output_bytes(relay);
}

void reaper_run(int fd, const struct keeper_config *config)
{
	struct reaper reaper = { .config = config,
				 .fd = fd,
				 .effects = { .proc_fd = config->proc_fd,
					      .count_held = reaper_count_held,
					      .context = &reaper.relay },
				 .cgroup = { .jobs_fd = config->cgroups->jobs_fd, .fd = -1 } };
	AUTO_CLOSE int children_fd = reaper_become("hw-reaper");

	if (children_fd < 0)
		return;

	relay_init(&reaper.relay);
	if (!config->is_exec)
		effects_open(&reaper.effects, (int[]){ -1 });
	channel_send(fd, &(struct message){ .kind = MESSAGE_READY, .pid = getpid() });
	while (reaper.fd >= 0 || reaper.busy) {
		if (reaper_await_and_relay(children_fd, reaper.fd, reaper_keep_watch(&reaper),
					   &reaper.relay))
			reaper_receive(&reaper);
		if (reaper.busy && reaper.sweeping)
			tree_kill(config->proc_fd, getpid());
		if (reaper.busy)
			reaper_collect(&reaper);
	}

	launch_free(&reaper.launch);
}
