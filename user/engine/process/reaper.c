#include "engine/process/reaper.h"

#include "engine/process/spawn.h"
#include "engine/process/spool.h"
#include "engine/process/tethers.h"

struct reaper {
	const struct keeper_config *config;
	struct supervisor supervisor;
	struct tethers tethers;
	struct relay relay;
};

static int reaper_prepare_chores(void *context, struct pollfd *fds)
{
	struct reaper *reaper = context;

	relay_prepare_poll(&reaper->relay, fds);
	return tethers_update(&reaper->tethers, reaper->config->proc_fd);
}

static void reaper_serve_chores(void *context, const struct pollfd *fds)
{
	struct reaper *reaper = context;

	relay_copy(&reaper->relay, fds);
}

static uint64_t reaper_count_held(const void *relay)
{
	return relay_output_bytes(relay);
}

static void reaper_watch(struct reaper *reaper, const struct launch *launch, pid_t command)
{
	tethers_begin(&reaper->tethers, command, !reaper->config->in_foreground,
		      launch_orphan_signal(&launch->options));

	/*
	 * Leave the caller's session. Otherwise the job's exit could orphan the caller's process
	 * group, which makes the kernel send SIGHUP.
	 */
	if (reaper->config->in_foreground)
		setsid();
	reaper->supervisor.orphan_grace_ns =
		launch->options.is_root ? LAUNCH_ORPHAN_GRACE_MS * MS_NS : 0;
	supervisor_watch(&reaper->supervisor, command);
	tethers_end(&reaper->tethers);
}

static void reaper_run_attempt(struct reaper *reaper, int launch_fd)
{
	struct supervisor *supervisor = &reaper->supervisor;
	CLEANUP(launch_free) struct launch launch = { 0 };
	pid_t command;

	supervisor->ended = (struct message){ 0 };
	command = spawn_attempt(reaper->config, launch_fd, &launch, &reaper->relay, supervisor);
	close(launch_fd);
	if (command > 0)
		reaper_watch(reaper, &launch, command);

	relay_drain(&reaper->relay);
	supervisor_end(supervisor);
	spawn_note_output(&launch, &reaper->relay, &supervisor->ended);

	/* Linux limits descriptors in flight. The runner can also open the files by name. */
	if (channel_send(supervisor->channel_fd, &supervisor->ended) == -ETOOMANYREFS)
		channel_send_without_fds(supervisor->channel_fd, &supervisor->ended);
	relay_close(&reaper->relay);

	/* With the runner gone, nothing will deliver the spooled output. */
	if (supervisor->channel_fd < 0 && launch_text(&launch, LAUNCH_SPOOL))
		spool_discard(launch_text(&launch, LAUNCH_SPOOL));
}

void reaper_run(int fd, const struct keeper_config *config)
{
	struct reaper reaper = {
		.config = config,
		.supervisor = { .channel_fd = fd,
				.children_fd = supervisor_become("hw-reaper"),
				.effects = { .proc_fd = config->proc_fd,
					     .count_held = reaper_count_held,
					     .context = &reaper.relay },
				.cgroup = { .jobs_fd = config->cgroups->jobs_fd, .fd = -1 },
				.chores = { reaper_prepare_chores, reaper_serve_chores, &reaper } },
	};
	struct message message;

	if (reaper.supervisor.children_fd < 0)
		return;

	relay_init(&reaper.relay);
	if (!config->in_foreground)
		effects_open(&reaper.supervisor.effects, (int[]){ -1 });
	channel_send(fd, &(struct message){ .kind = MESSAGE_READY, .pid = getpid() });

	/* Any other message was meant for an attempt that has ended meanwhile. */
	while (reaper.supervisor.channel_fd >= 0 && !channel_receive(fd, &message)) {
		if (message.kind == MESSAGE_LAUNCH)
			reaper_run_attempt(&reaper, message.fd);
	}
}
