/*
 * Sees one attempt through, in the process whose descendants that attempt is: a reaper, or a
 * process that a slot is lent to. It reports on the slot's channel, looks at the attempt's effects,
 * and kills the attempt when the runner asks for that or has gone. It may block.
 */
#pragma once

#include <poll.h>

#include "effects/effects.h"
#include "engine/process/channel.h"
#include "host/cgroup/attempt.h"

/* A sweep can miss a process that is just being forked, so it is repeated. */
#define SWEEP_INTERVAL_MS 20

#define SUPERVISOR_CHORE_FDS 4

/* What else the process must do while the attempt runs, such as copying its output. */
struct supervisor_chores {
	/* Fills in some of SUPERVISOR_CHORE_FDS entries. Returns a timeout for poll(). */
	int (*prepare)(void *context, struct pollfd *fds);
	void (*serve)(void *context, const struct pollfd *fds);
	void *context;
};

struct supervisor {
	/* The caller sets these up. Its /proc is effects.proc_fd. */
	int channel_fd; /* closed, and -1, once the runner has gone */
	int children_fd;
	struct effects effects;
	struct attempt_cgroup cgroup;
	struct supervisor_chores chores;
	uint64_t orphan_grace_ns; /* for the attempt to clean up in, if the runner has gone */

	pid_t command; /* 0 once it has exited */
	bool is_sweeping;
	struct message ended; /* for the caller to complete and send */
};

/* Makes this process a subreaper, and returns children_fd. SIGCHLD must be blocked. */
int supervisor_become(const char *name);

/* Waits for a child to exit or a message on fd, which may be -1. Returns true for a message. */
bool supervisor_await(int children_fd, int fd, int timeout_ms);

/* Reports the start, and returns when no descendant is left. */
void supervisor_watch(struct supervisor *supervisor, pid_t command);

/* Removes the attempt's cgroup, and takes the last look. Also for one that could not start. */
void supervisor_end(struct supervisor *supervisor);
