/* The runner's side of one reaper: launches attempts there, and pauses, resumes and stops them. */
#pragma once

#include <systemd/sd-event.h>

#include "engine/process/keeper.h"
#include "engine/process/launch.h"
#include "engine/sensor/sensor.h"
#include "host/process.h"

#define SLOT_HINTS 8192

struct slot;

/* What all the slots share. */
struct slot_host {
	sd_event *loop;
	struct sensor *sensor;
	struct keeper *keeper;
	int proc_fd;
	/* Gets MESSAGE_LOOKED, MESSAGE_EXITED and MESSAGE_ENDED. */
	void (*report)(void *context, struct slot *slot, struct message *message);
	void *context;
	struct slot *waiting;	    /* the slots whose attempts wait for a reaper, oldest first */
	uint16_t hints[SLOT_HINTS]; /* indexed by a job's number: the slot that probably holds it */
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
	bool is_lent;		/* to a process that takes the reaper's place for one attempt */
	struct launch *pending; /* an attempt that has not been sent to a reaper yet */
	struct slot *next_waiting;

	uint64_t job;  /* 0 while the slot is free */
	pid_t command; /* 0 until the reaper has forked it */
	int cgroup_fd; /* or -1 */
	enum slot_intent intent;
	/* for lack of descriptors or memory, `intent` has not been carried out in full */
	bool overdue;
	uint64_t kill_bytes;
	bool wants_look;	/* as soon as it has started */
	sigset_t early_signals; /* to forward then */
	bool has_files_at_risk, is_root;
	/* For Ctrl-Z. */
	bool suspended, suspension_overdue;
	struct process_list
		suspended_processes; /* only these get SIGCONT, so a user's own SIGSTOP lasts */
};

/* Never waits. If the slot has no reaper yet, the attempt starts once the keeper has forked one. */
int slot_launch(struct slot *slot, const struct launch *launch);

/*
 * Call from the loop, between the policy's steps. Asks the keeper for the next reaper, or reports
 * the end of a waiting attempt that has been stopped or cannot start. Returns whether it has
 * reported one.
 */
bool slot_serve_waiting(struct slot_host *host);

/*
 * Has another process start and supervise the attempt. Returns that process's end of the channel,
 * which the caller passes on and closes.
 */
int slot_lend(struct slot *slot, const struct launch *launch, pid_t supervisor);

/* Asks for a look before a stop. */
void slot_look(struct slot *slot);

void slot_pause(struct slot *slot);
void slot_resume(struct slot *slot);
void slot_stop(struct slot *slot, uint64_t kill_bytes);

void slot_kill(struct slot *slot);

/* A command can run before its reaper has reported its pid. It then gets the signal afterwards. */
void slot_forward_signal(struct slot *slot, int signal);

/* A pause holds only the threads that grow. For Ctrl-Z, this suspends or continues all of them. */
void slot_set_suspended(struct slot *slot, bool suspended);

/* Carries out what is overdue. Call it at each poll. */
void slot_retry(struct slot *slot);

/* Closes the reaper's channel. The reaper then kills any attempt that it still has, and exits. */
void slot_close(struct slot *slot);
