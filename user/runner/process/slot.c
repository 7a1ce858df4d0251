#include "runner/process/slot.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "host/cgroup/group.h"
#include "host/tree.h"

void slot_close(struct slot *slot)
{
	if (slot->channel)
		sensor_disown(slot->host->sensor, slot->index);
	slot->channel = sd_event_source_disable_unref(slot->channel);
	slot->reaper = 0;
	process_list_free(&slot->paused);
}

/* Says whether the attempt has a cgroup that took the order. */
static bool slot_order_cgroup(const struct slot *slot, const char *file, const char *value)
{
	return slot->cgroup_fd >= 0 && !cgroup_write(slot->cgroup_fd, file, value);
}

static void slot_note_start(struct slot *slot, pid_t pid, int cgroup_fd)
{
	/* The command may have come and gone already. Then its start time stays 0, which matches
	 * nobody. */
	if (process_read_pid(slot->host->proc_fd, pid, &slot->command) ||
	    slot->command.parent != slot->reaper)
		slot->command = (struct process){ .pid = pid };

	slot->cgroup_fd = cgroup_fd;
	sensor_confine(slot->host->sensor, slot->index, cgroup_fd);
	slot_carry_out_intent(slot);
}

static int slot_on_message(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
			   void *context)
{
	struct slot *slot = context;
	struct message message;
	int err = channel_receive(fd, &message);

	if (err) {
		/*
		 * The keeper gets a dead reaper's job. With exec there is none, so it has come to
		 * us.
		 */
		if (!slot_order_cgroup(slot, "cgroup.kill", "1") &&
		    slot->reaper == slot->host->keeper->pid)
			tree_signal(slot->host->proc_fd, getpid(), SIGKILL);
		slot_close(slot);
		message =
			(struct message){ .kind = MESSAGE_ENDED, .status = W_EXITCODE(0, SIGKILL) };
		snprintf(message.error, sizeof(message.error), "lost touch with its reaper: %s",
			 strerror(-err));
	}

	if (message.kind == MESSAGE_ENDED) {
		sensor_confine(slot->host->sensor, slot->index, -1);
		fd_close(&slot->cgroup_fd);
	}

	if (message.kind == MESSAGE_STARTED)
		slot_note_start(slot, message.pid, message.fd);
	else if (slot->job)
		slot->host->report(slot->host->context, slot, &message);
	return 0;
}

static int slot_connect(struct slot *slot)
{
	AUTO_CLOSE int fd = keeper_new_reaper(slot->host->keeper, &slot->reaper);
	int err = fd < 0 ? fd : sensor_adopt(slot->host->sensor, slot->index, slot->reaper);

	if (!err)
		err = sd_event_add_io(slot->host->loop, &slot->channel, fd, EPOLLIN,
				      slot_on_message, slot);
	if (err)
		return err;

	fd_take(&fd);
	return sd_event_source_set_io_fd_own(slot->channel, true);
}

static int slot_send(const struct slot *slot, const struct message *message)
{
	return channel_send(sd_event_source_get_io_fd(slot->channel), message);
}

int slot_launch(struct slot *slot, const struct launch *launch)
{
	AUTO_CLOSE int fd = launch_pack(launch);
	int err = fd < 0 ? fd : slot->channel ? 0 : slot_connect(slot);

	if (err)
		return err;

	slot->job = launch->options.job;
	slot->command = (struct process){ 0 };
	slot->intent = SLOT_RUN;
	slot->overdue = false;
	slot->paused.count = 0;
	slot->host->hints[slot->job % SLOT_HINTS] = (uint16_t)slot->index;
	sensor_begin(slot->host->sensor, slot->index, slot->job, launch->options.limits.mem.bytes);

	/* If the reaper has died, its channel is about to say so. */
	err = slot_send(slot,
			&(struct message){ .kind = MESSAGE_LAUNCH, .fd = fd, .has_fd = true });
	if (err)
		shutdown(sd_event_source_get_io_fd(slot->channel), SHUT_RDWR);
	return 0;
}

static int slot_suspend_tree(struct slot *slot)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	int proc_fd = slot->host->proc_fd;
	int err = tree_list(proc_fd, slot->reaper, &list);

	for (size_t i = 0; !err && i < list.count; i++) {
		const struct process *process = &list.at[i];

		if (!process->stopped)
			err = process_list_add(&slot->paused, process) ?:
				      tree_ignore_exited(process_signal(proc_fd, process, SIGSTOP));
	}
	return err;
}

void slot_pause(struct slot *slot)
{
	slot->intent = SLOT_PAUSE;

	/* Unlike SIGSTOP, the freezer cannot be seen by a parent, or undone by SIGCONT. */
	slot->overdue = slot->command.pid && !slot_order_cgroup(slot, "cgroup.freeze", "1") &&
			slot_suspend_tree(slot);
}

/* Children first, so that a shell does not wake to find its child suspended. */
static int slot_wake(struct slot *slot)
{
	int err = sensor_lift_brake(slot->host->sensor, slot->index);

	if (!err && slot->cgroup_fd >= 0)
		err = tree_ignore_exited(cgroup_write(slot->cgroup_fd, "cgroup.freeze", "0"));

	while (!err && slot->paused.count) {
		const struct process *last = &slot->paused.at[slot->paused.count - 1];

		err = tree_ignore_exited(process_signal(slot->host->proc_fd, last, SIGCONT));
		slot->paused.count -= !err;
	}
	return err;
}

void slot_resume(struct slot *slot)
{
	bool stop_is_overdue = slot->intent == SLOT_STOP && slot->overdue;

	if (slot->intent == SLOT_PAUSE)
		slot->intent = SLOT_RUN;

	slot->overdue = stop_is_overdue || slot_wake(slot);
}

/* SIGTERM is pending before the brake comes off, so a process that does not catch it never runs. */
void slot_stop(struct slot *slot, uint64_t kill_bytes)
{
	int proc_fd = slot->host->proc_fd;

	slot->intent = SLOT_STOP;
	slot->kill_bytes = kill_bytes;
	if (!slot->command.pid)
		return;

	slot->overdue = tree_signal(proc_fd, slot->reaper, SIGTERM);
	sensor_set_kill_line(slot->host->sensor, slot->index, kill_bytes);
	slot->overdue =
		slot->overdue || slot_wake(slot) || tree_signal(proc_fd, slot->reaper, SIGCONT);
}

void slot_carry_out_intent(struct slot *slot)
{
	if (slot->intent == SLOT_PAUSE)
		slot_pause(slot);
	else if (slot->intent == SLOT_STOP)
		slot_stop(slot, slot->kill_bytes);
	else if (slot->overdue)
		slot_resume(slot);
}

/* The reaper does the slow part: releasing memory, and going on until nothing is left. */
void slot_kill(struct slot *slot)
{
	if (!slot_order_cgroup(slot, "cgroup.kill", "1"))
		tree_signal(slot->host->proc_fd, slot->reaper, SIGKILL);
	slot_send(slot, &(struct message){ .kind = MESSAGE_SWEEP });
}

void slot_forward_signal(struct slot *slot, int signal)
{
	if (slot->job && slot->command.pid)
		process_signal(slot->host->proc_fd, &slot->command, signal);
}
