/*
 * Offers the state of a runner or the daemon to viewers, and keeps --metrics. It does nothing until
 * a viewer connects, and then writes once without waiting. A thread of its own writes the file.
 */
#pragma once

#include <systemd/sd-event.h>

#include "status/snapshot.h"

struct publisher_config {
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

struct publisher;

int publisher_open(const struct publisher_config *config, sd_event *loop,
		   struct publisher **publisher);

/* Renews the metrics if they are due. It has no timer, so call it whenever the loop is awake. */
void publisher_tick(struct publisher *publisher);

/* Writes the last metrics, and waits for that. publisher may be NULL. */
void publisher_close(struct publisher *publisher);
