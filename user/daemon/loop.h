/* The daemon's state, for the files that make up its event loop. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/helper.h"
#include "daemon/state/store.h"
#include "daemon/trace_format.h"

/*
 * Records are queued until a round's signals have been sent, because logging allocates. This many
 * hold a stop and a few pauses before it.
 */
#define DAEMON_PENDING_RECORDS 48

struct daemon {
	const struct daemon_setup *setup;
	struct daemon_rules rules;
	sd_event *loop;
	sd_event_source *report, *helper_exit;
	struct daemon_policy policy;
	struct daemon_sensor sensor;
	struct helper helper;
	struct worker *printer;
	struct trace_writer *trace;
	struct store *store;
	struct status_source *status_source;

	uint64_t epoch_ns;  /* added to the monotonic clock */
	uint32_t last_stop; /* the number in the marks of the latest victim */
	uint64_t untracked, untracked_logged_ns;
	bool logged_armed, logs_to_journal;
	bool trace_has_gap; /* records are being left out until the next header */

	struct victim_details details; /* of the latest victim, until its incident takes them */
	struct evidence_request evidence_request; /* for that victim */
	struct dry_victim {
		uint64_t key, chosen_ns;
	} dry_victims[8];
	uint64_t stops_by_rule[VICTIM_RULES], dry_stops;
	uint64_t oom_marks;			     /* how many of hw_oom_kills have been read */
	uint64_t kernel_kills, earlier_kernel_kills; /* since the start, and before it */

	size_t pending_count;
	struct daemon_record pending[DAEMON_PENDING_RECORDS];
};

/* dispatch.c */
void daemon_observe(void *context, struct daemon_observation *seen);

/* event_log.c. The first two only queue, and event_log_flush() follows each event. */
void event_log_observation(struct daemon *daemon, const struct daemon_observation *seen);
void event_log_action(struct daemon *daemon, const struct daemon_action *action);
void event_log_flush(struct daemon *daemon);
/* Logs a stop or a kill at once, with its fields if the log is the journal. */
void event_log_stop(const struct daemon *daemon, const struct daemon_action *stop,
		    const char *text);
void event_log_header(struct daemon *daemon);
void event_log_rules(const struct daemon *daemon, const char *opening);
void event_log_memory(const struct daemon *daemon);

/* victim_details.c */
void victim_details_open(struct daemon *daemon);
/* Comes before a stop's signals, and gathers only what needs the victim alive. */
void victim_details_begin_stop(struct daemon *daemon, const struct daemon_action *stop);
void victim_details_complete(struct daemon *daemon);
void victim_details_take_kernel_kills(struct daemon *daemon);

/* status_source.c. The first runs before any thread exists. The second follows each event. */
int status_source_open(struct daemon *daemon);
void status_source_tick(struct daemon *daemon);
void status_source_close(struct daemon *daemon);
