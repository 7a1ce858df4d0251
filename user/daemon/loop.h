/* The daemon's state, for the files that make up its loop. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/helper.h"
#include "daemon/trace_format.h"

/* Words wait for the deeds of a whole round. This holds a scan, with a few pauses before it. */
#define DAEMON_PENDING_RECORDS 48

struct daemon {
	const struct daemon_setup *setup;
	struct daemon_rules rules;
	sd_event *loop;
	sd_event_source *report;
	struct daemon_policy policy;
	struct daemon_sensor sensor;
	struct helper helper;
	struct worker *printer;
	struct trace_writer *trace;
	struct status_source *status_source;

	uint64_t epoch_ns;		       /* added to the monotonic clock */
	uint64_t actions[DAEMON_ACTION_KINDS]; /* how many there have been of each */
	uint64_t rounds;
	uint64_t untracked, untracked_told_ns;
	bool told_armed;

	size_t pending_count;
	struct daemon_record pending[DAEMON_PENDING_RECORDS];
};

/* act.c */
void daemon_observe(void *context, struct daemon_observation *seen);

/* tell.c. The first allocates nothing while there is room. */
void event_log_later(struct daemon *daemon, const struct daemon_record *record);
void event_log_all(struct daemon *daemon);
void event_log_rules(struct daemon *daemon, const char *opening);
void event_log_memory(const struct daemon *daemon);

/* publish.c. The first runs before any thread exists, and logs. The second follows each event. */
int status_source_open(struct daemon *daemon);
void status_source_tick(struct daemon *daemon);
void status_source_close(struct daemon *daemon);
