/*
 * The daemon's keeper: a child in a session of its own. It resumes what is paused once the daemon
 * has gone, however that went. Until then it does what may take long: hooks, and releasing a
 * victim's memory.
 */
#pragma once

#include "daemon/daemon.h"
#include "host/process.h"

struct warden {
	pid_t pid;
	int fd;
	struct process daemon;
};

/* Also pins hw_paused, for the case that both are killed together. */
int warden_start(struct warden *warden, const struct sentry *sentry);

/* Passes an action on, if it calls for anything. It never waits. */
void warden_notify(const struct warden *warden, const struct guard_action *action,
		   const struct guard_rules *rules);

/* Waits until it has resumed everything, but not for hooks. */
void warden_finish(struct warden *warden);
