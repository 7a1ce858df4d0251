/*
 * Offers the state of a runner or the daemon to viewers, and keeps --metrics. It does nothing until
 * a viewer connects, and then writes once without waiting. A thread of its own writes the file.
 */
#pragma once

#include <systemd/sd-event.h>

#include "status/snapshot.h"

struct status_server_config {
	int listen_fd;		  /* borrowed from the registry, or -1 */
	const char *metrics_path; /* or NULL */
	uint64_t metrics_ns;	  /* how often it is rewritten */
	/* Gets totals that are blank but for the uptime and the command. */
	void (*describe)(void *context, struct snapshot_totals *totals);
	/* After that, adds the jobs that this user may see. */
	void (*list)(void *context, struct snapshot *snapshot, uid_t viewer);
	bool list_is_slow; /* so it is called on a thread of its own, for one viewer at a time */
	void *context;
};

struct status_server;

int status_server_open(const struct status_server_config *config, sd_event *loop,
		       struct status_server **status_server);

/* Renews the metrics if they are due. It has no timer, so call it whenever the loop is awake. */
void status_server_tick(struct status_server *status_server);

/* Writes the last metrics, and waits for that. status_server may be NULL. */
void status_server_close(struct status_server *status_server);
