#include "engine/process/slot.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "host/cgroup/group.h"
#include "host/tree.h"

static void slot_drop_pending(struct slot *slot)
{
	struct slot **link = &slot->host->waiting;

	if (!slot->pending)
		return;

	while (*link && *link != slot)
		link = &(*link)->next_waiting;
	if (*link)
		*link = TAKE(slot->next_waiting);
	launch_free(slot->pending);
	free(TAKE(slot->pending));
}

void slot_close(struct slot *slot)
{
	slot_drop_pending(slot);
	if (slot->channel)
		sensor_disown(slot->host->sensor, slot->index);
	slot->channel = sd_event_source_disable_unref(slot->channel);
	slot->reaper = 0;
	slot->is_lent = false;
	process_list_free(&slot->suspended_processes);
}

/* Returns false if the attempt has no cgroup, or if the write has failed. */
static bool slot_write_cgroup(const struct slot *slot, const char *file, const char *value)
{
	return slot->cgroup_fd >= 0 && !cgroup_write(slot->cgroup_fd, file, value);
}

static void slot_note_start(struct slot *slot, pid_t pid, int cgroup_fd)
{
	slot->command = pid;
	slot->cgroup_fd = cgroup_fd;
	sensor_set_cgroup(slot->host->sensor, slot->index, cgroup_fd);
	/* A stop or Ctrl-Z may have come before there was a process to signal. */
	if (slot->intent == SLOT_STOP)
		slot_stop(slot, slot->kill_bytes);
	else if (slot->suspended)
		slot_set_suspended(slot, true);
	if (slot->wants_look && slot->intent != SLOT_STOP)
		slot_look(slot);
	for (int signal = 1; !sigisemptyset(&slot->early_signals); signal++) {
		if (sigismember(&slot->early_signals, signal))
			slot_forward_signal(slot, signal);
		sigdelset(&slot->early_signals, signal);
	}
}

/* A stop that the report brings about continues the attempt. One that came earlier has not. */
static void slot_note_look(struct slot *slot, const struct effect_report *effects)
{
	bool was_stopped = slot->intent == SLOT_STOP;

	slot->host->report(slot->host->context, slot,
			   &(struct message){ .kind = MESSAGE_LOOKED, .effects = *effects });
	if (effects->is_suspended && was_stopped)
		tree_continue_all(slot->host->proc_fd, slot->reaper);
	else if (effects->is_suspended && slot->intent != SLOT_STOP)
		sensor_continue(slot->host->sensor, slot->index);
}

static void slot_forget_cgroup(struct slot *slot)
{
	sensor_set_cgroup(slot->host->sensor, slot->index, -1);
	fd_close(&slot->cgroup_fd);
}

/*
 * A root gets SIGTERM when its reaper dies. The run is over then, so the loop can wait while the
 * root removes its unfinished targets.
 */
static void slot_await_command(const struct slot *slot)
{
	AUTO_CLOSE int fd = pidfd_open(slot->command, 0);

	if (fd >= 0)
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, LAUNCH_ORPHAN_GRACE_MS);
}

/* Returns the MESSAGE_ENDED that the supervisor can no longer send. */
static struct message slot_lose_supervisor(struct slot *slot, int err)
{
	struct message ended = { .kind = MESSAGE_ENDED,
				 .status = W_EXITCODE(0, SIGKILL),
				 .reaper_died = true,
				 .fd = -1,
				 .second_fd = -1 };

	/* Whoever has started the process that a slot is lent to may also kill it. */
	if (!slot->is_lent)
		snprintf(ended.error, sizeof(ended.error), "lost touch with its reaper: %s",
			 strerror(-err));
	if (slot->has_files_at_risk)
		strcpy(ended.effects.deed, "perhaps changed the files that it was given");

	/*
	 * A dead reaper's processes go to the keeper, which kills them. In the foreground there is
	 * no separate keeper, so they are now this process's children.
	 */
	if (slot->is_root)
		slot_await_command(slot);
	if (!slot_write_cgroup(slot, "cgroup.kill", "1") && slot->reaper == slot->host->keeper->pid)
		tree_signal(slot->host->proc_fd, getpid(), SIGKILL);
	slot_close(slot);
	return ended;
}

static int slot_on_message(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
			   void *context)
{
	struct slot *slot = context;
	struct message message;
	int err = channel_receive(fd, &message);

	/* Without its descriptors, the spool can still be opened by name. */
	if (err && (err != -EMFILE || message.kind != MESSAGE_ENDED))
		message = slot_lose_supervisor(slot, err);

	if (message.kind == MESSAGE_ENDED)
		slot_forget_cgroup(slot);
	if (message.kind == MESSAGE_ENDED && slot->is_lent)
		slot_close(slot);

	if (message.kind == MESSAGE_AT_RISK)
		slot->has_files_at_risk = true;
	else if (message.kind == MESSAGE_STARTED)
		slot_note_start(slot, message.pid, fd_take(&message.fd));
	else if (message.kind == MESSAGE_LOOKED)
		slot_note_look(slot, &message.effects);
	else if (slot->job)
		slot->host->report(slot->host->context, slot, &message);
	fd_close(&message.fd);
	fd_close(&message.second_fd);
	return 0;
}

static int slot_send(const struct slot *slot, const struct message *message)
{
	return channel_send(sd_event_source_get_io_fd(slot->channel), message);
}

static void slot_begin(struct slot *slot, const struct launch *launch)
{
	slot->job = launch->options.job;
	slot->is_root = launch->options.is_root;
	slot->command = 0;
	slot->intent = SLOT_RUN;
	slot->overdue = slot->wants_look = slot->has_files_at_risk = false;
	slot->suspended = slot->suspension_overdue = false;
	slot->suspended_processes.count = 0;
	sigemptyset(&slot->early_signals);
	slot->host->hints[slot->job % SLOT_HINTS] = (uint16_t)slot->index;
	sensor_begin(slot->host->sensor, slot->index,
		     &(struct sensor_attempt){ .job = slot->job,
					       .cap_bytes = launch->options.limits.mem.bytes,
					       .unbraked = launch->options.unbraked,
					       .unrepeatable = launch->options.unrepeatable,
					       .is_root = launch->options.is_root });
}

/* If the reaper has died, shutting the channel down makes slot_on_message() report that. */
static void slot_send_launch(const struct slot *slot, int fd)
{
	if (slot_send(slot, &(struct message){ .kind = MESSAGE_LAUNCH, .fd = fd, .has_fd = true }))
		shutdown(sd_event_source_get_io_fd(slot->channel), SHUT_RDWR);
}

/* Reports the end of an attempt that never had a process. err is 0 if it has been stopped. */
static void slot_end_pending(struct slot *slot, int err)
{
	struct message ended = { .kind = MESSAGE_ENDED,
				 .status = W_EXITCODE(0, SIGKILL),
				 .error_is_ours = err,
				 .fd = -1,
				 .second_fd = -1 };

	if (err)
		snprintf(ended.error, sizeof(ended.error), "cannot start it: %s",
			 err == -EPIPE ? "the keeper has died, or cannot fork" : strerror(-err));
	slot_close(slot);
	slot->host->report(slot->host->context, slot, &ended);
}

/* Takes the reaper's MESSAGE_READY, and sends it the pending attempt. */
static int slot_greet_reaper(struct slot *slot, int channel_fd)
{
	AUTO_CLOSE int fd = launch_pack(slot->pending);
	struct message ready;
	int err = MIN(fd, 0) ?: channel_receive(channel_fd, &ready);

	if (err)
		return err;

	slot->reaper = ready.pid;
	sensor_adopt(slot->host->sensor, slot->index, slot->reaper);
	slot_drop_pending(slot);
	slot_send_launch(slot, fd);
	return 0;
}

static int slot_on_channel(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct slot *slot = context;
	int err;

	if (!slot->pending)
		return slot_on_message(source, fd, events, context);

	err = slot->intent == SLOT_STOP ? 0 : slot_greet_reaper(slot, fd);
	if (slot->pending)
		slot_end_pending(slot, err);
	return 0;
}

/* Takes ownership of fd, which may be an error. */
static int slot_connect(struct slot *slot, int fd)
{
	AUTO_CLOSE int owned_fd = fd;
	int err = MIN(fd, 0) ?:
			       sd_event_add_io(slot->host->loop, &slot->channel, fd, EPOLLIN,
					       slot_on_channel, slot);

	if (err)
		return err;

	fd_take(&owned_fd);
	return sd_event_source_set_io_fd_own(slot->channel, true);
}

int slot_lend(struct slot *slot, const struct launch *launch, pid_t supervisor)
{
	AUTO_CLOSE int other_end = -1;
	int fds[2];
	int err = channel_open(fds);

	if (err)
		return err;

	slot_close(slot);
	other_end = fds[1];
	fcntl(fds[0], F_SETFL, O_NONBLOCK);
	err = slot_connect(slot, fds[0]);
	if (err)
		return err;

	sensor_adopt(slot->host->sensor, slot->index, supervisor);
	slot->reaper = supervisor;
	slot->is_lent = true;
	slot_begin(slot, launch);
	return fd_take(&other_end);
}

/*
 * Reapers are asked for one at a time, so attempts start in order and few descriptors are in
 * flight.
 */
bool slot_serve_waiting(struct slot_host *host)
{
	struct slot *slot = host->waiting;
	int err;

	while (slot && slot->intent != SLOT_STOP)
		slot = slot->next_waiting;
	if (slot) {
		slot_end_pending(slot, 0);
		return true;
	}

	slot = host->waiting;
	err = slot && !slot->channel ? slot_connect(slot, keeper_new_reaper(host->keeper)) : 0;
	if (err)
		slot_end_pending(slot, err);
	return err;
}

static int slot_start_waiting(struct slot *slot, int launch_fd)
{
	struct slot **last = &slot->host->waiting;
	int err;

	slot->pending = calloc(1, sizeof(*slot->pending));
	err = slot->pending ? launch_unpack(launch_fd, slot->pending) : -ENOMEM;
	if (err) {
		slot_drop_pending(slot);
		return err;
	}

	while (*last)
		last = &(*last)->next_waiting;
	*last = slot;
	return 0;
}

int slot_launch(struct slot *slot, const struct launch *launch)
{
	AUTO_CLOSE int fd = launch_pack(launch);
	int err = fd < 0 ? fd : slot->channel ? 0 : slot_start_waiting(slot, fd);

	if (err)
		return err;

	slot_begin(slot, launch);
	if (!slot->pending)
		slot_send_launch(slot, fd);
	return 0;
}

/* The freezer is preferred, because a parent cannot see it and SIGCONT does not undo it. */
static int slot_suspend_all(struct slot *slot)
{
	sensor_suspect_failure(slot->host->sensor, slot->index);
	if (slot_write_cgroup(slot, "cgroup.freeze", "1"))
		return 0;

	return tree_suspend(slot->host->proc_fd, slot->reaper, &slot->suspended_processes);
}

static int slot_continue_all(struct slot *slot)
{
	int err = slot->cgroup_fd < 0 ?
			  0 :
			  tree_ignore_exited(cgroup_write(slot->cgroup_fd, "cgroup.freeze", "0"));

	return err ?: tree_continue(slot->host->proc_fd, &slot->suspended_processes);
}

void slot_set_suspended(struct slot *slot, bool suspended)
{
	slot->suspended = suspended;
	slot->suspension_overdue =
		slot->command && (suspended ? slot_suspend_all(slot) : slot_continue_all(slot));
}

void slot_look(struct slot *slot)
{
	slot->wants_look = !slot->command;
	if (!slot->wants_look)
		slot_send(slot, &(struct message){ .kind = MESSAGE_LOOK });
}

void slot_pause(struct slot *slot)
{
	slot->intent = SLOT_PAUSE;
	slot->overdue = false;
	sensor_pause(slot->host->sensor, slot->index);
}

void slot_resume(struct slot *slot)
{
	bool stop_is_overdue = slot->intent == SLOT_STOP && slot->overdue;

	if (slot->intent == SLOT_PAUSE)
		slot->intent = SLOT_RUN;
	slot->overdue = stop_is_overdue || sensor_release_brake(slot->host->sensor, slot->index);
}

/*
 * SIGTERM is sent before the brake is released, so a process that does not catch it never runs
 * again.
 */
void slot_stop(struct slot *slot, uint64_t kill_bytes)
{
	int proc_fd = slot->host->proc_fd;

	slot->intent = SLOT_STOP;
	slot->kill_bytes = kill_bytes;
	if (!slot->command)
		return;

	slot->overdue = tree_signal(proc_fd, slot->reaper, SIGTERM);
	sensor_set_kill_line(slot->host->sensor, slot->index, kill_bytes);
	if (slot->suspended)
		slot_set_suspended(slot, false);
	slot->overdue = slot->overdue || sensor_release_brake(slot->host->sensor, slot->index) ||
			tree_continue_all(proc_fd, slot->reaper);
}

void slot_retry(struct slot *slot)
{
	if (slot->suspension_overdue)
		slot_set_suspended(slot, slot->suspended);
	if (slot->overdue && slot->intent == SLOT_STOP)
		slot_stop(slot, slot->kill_bytes);
	else if (slot->overdue)
		slot_resume(slot);
}

/* The reaper does the slow part: it releases the memory, and repeats until no process is left. */
void slot_kill(struct slot *slot)
{
	if (slot->pending) {
		slot->intent = SLOT_STOP;
		return;
	}

	if (!slot_write_cgroup(slot, "cgroup.kill", "1"))
		tree_signal(slot->host->proc_fd, slot->reaper, SIGKILL);
	if (slot->channel)
		slot_send(slot, &(struct message){ .kind = MESSAGE_SWEEP });
}

/* If the command has gone, another process may have its pid. */
void slot_forward_signal(struct slot *slot, int signal)
{
	struct process command;

	if (!slot->command)
		sigaddset(&slot->early_signals, signal);
	else if (slot->job && !process_read_pid(slot->host->proc_fd, slot->command, &command) &&
		 command.parent == slot->reaper)
		process_signal(slot->host->proc_fd, &command, signal);
}
