/*
 * Serves the state of a runner or the daemon to viewers, and writes the --metrics file. A viewer
 * that connects gets one non-blocking write. A separate thread writes the metrics.
 */
#pragma once

#include <systemd/sd-event.h>

#include "status/snapshot.h"

struct status_server_config {
	int listen_fd;		  /* borrowed from the registry, or -1 */
	const char *metrics_path; /* or NULL */
	uint64_t metrics_ns;	  /* how often the file is rewritten */
	/* Fills in totals. Only the uptime and the command are already set. */
	void (*describe)(void *context, struct snapshot_totals *totals);
	/* Called after describe. Adds the jobs that viewer may see. */
	void (*list)(void *context, struct snapshot *snapshot, uid_t viewer);
	bool list_is_slow; /* call list on a separate thread, for one viewer at a time */
	bool is_shared;	   /* any user may connect */
	void *context;
};

struct status_server;

int status_server_open(const struct status_server_config *config, sd_event *loop,
		       struct status_server **status_server);

/* Rewrites the metrics if they are due. There is no timer, so call this whenever the loop wakes. */
void status_server_tick(struct status_server *status_server);

/* Writes the final metrics, and waits until that is done. status_server may be NULL. */
void status_server_close(struct status_server *status_server);
