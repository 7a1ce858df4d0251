/* The runner's end of one reaper, and the signals for the attempt under it. Nothing here waits. */
#pragma once

#include <systemd/sd-event.h>

#include "host/process.h"
#include "runner/process/keeper.h"
#include "runner/process/launch.h"
#include "runner/sensor/sensor.h"

#define SLOT_HINTS 8192

struct slot;

/* What all the slots share. */
struct slot_host {
	sd_event *loop;
	struct sensor *sensor;
	struct keeper *keeper;
	int proc_fd;
	/* Gets MESSAGE_EXITED and MESSAGE_ENDED. */
	void (*report)(void *context, struct slot *slot, struct message *message);
	void *context;
	uint16_t hints[SLOT_HINTS]; /* by a job's number: the slot that is likely to have it */
};

enum slot_intent {
	SLOT_RUN,
	SLOT_PAUSE,
	SLOT_STOP,
};

struct slot {
	struct slot_host *host;
	uint32_t index;
	sd_event_source *channel; /* NULL until there is a reaper */
	pid_t reaper;

	uint64_t job;		 /* 0 while the slot is free */
	struct process command;	 /* its pid is 0 until the reaper has forked it */
	int cgroup_fd;		 /* or -1 */
	enum slot_intent intent; /* carried out again then */
	bool overdue; /* for lack of descriptors or memory, it has not been carried out in full */
	uint64_t kill_bytes;
	struct process_list paused; /* by us, so that a user's own SIGSTOP is not undone */
};

int slot_launch(struct slot *slot, const struct launch *launch);
void slot_pause(struct slot *slot);
void slot_resume(struct slot *slot);
void slot_stop(struct slot *slot, uint64_t kill_bytes);
void slot_carry_out_intent(struct slot *slot);
void slot_kill(struct slot *slot);
void slot_forward_signal(struct slot *slot, int signal);

/* Lets the reaper go, which ends any attempt that it still has. */
void slot_close(struct slot *slot);
