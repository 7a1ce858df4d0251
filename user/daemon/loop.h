/* The daemon's state, for the files that make up its loop. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/helper.h"
#include "daemon/trace_format.h"

/* Words wait for the deeds of a whole round. This holds a census, with a few pauses before it. */
#define GUARD_PENDING_RECORDS 48

struct guard {
	const struct guard_setup *setup;
	struct guard_rules rules;
	sd_event *loop;
	sd_event_source *report;
	struct guard_policy policy;
	struct sentry sentry;
	struct warden warden;
	struct worker *printer;
	struct trace_writer *trace;
	struct publication *publication;

	uint64_t epoch_ns;		      /* added to the monotonic clock */
	uint64_t actions[GUARD_ACTION_KINDS]; /* how many there have been of each */
	uint64_t rounds;
	uint64_t untracked, untracked_told_ns;
	bool told_armed;

	size_t pending_count;
	struct daemon_record pending[GUARD_PENDING_RECORDS];
};

/* act.c */
void act_observe(void *context, struct guard_observation *seen);

/* tell.c. The first allocates nothing while there is room. */
void tell_later(struct guard *guard, const struct daemon_record *record);
void tell_all(struct guard *guard);
void tell_rules(struct guard *guard, const char *opening);
void tell_memory(const struct guard *guard);

/* publish.c. The first runs before any thread exists, and logs. The second follows each event. */
int status_source_open(struct guard *guard);
void status_source_tick(struct guard *guard);
void status_source_close(struct guard *guard);
