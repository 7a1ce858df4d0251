/*
 * The daemon's keeper: a child in a session of its own. It resumes what is paused once the daemon
 * has gone, however that went. Until then it does what may take long: hooks, and releasing a
 * victim's memory.
 */
#pragma once

#include "daemon/daemon.h"
#include "host/process.h"

struct helper {
	pid_t pid;
	int fd;
	struct process daemon;
};

/* Also pins hw_paused, for the case that both are killed together. */
int helper_start(struct helper *helper, const struct daemon_sensor *sensor);

/* Passes an action on, if it calls for anything. It never waits. */
void helper_notify(const struct helper *helper, const struct daemon_action *action,
		   const struct daemon_rules *rules);

/* Waits until it has resumed everything, but not for hooks. */
void helper_finish(struct helper *helper);
