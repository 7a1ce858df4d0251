/* The runner's state, for the files that make up its loop. */
#pragma once

#include "engine/action_log.h"
#include "engine/job_map.h"
#include "engine/lock_hints.h"
#include "engine/process/slot.h"
#include "engine/runner.h"
#include "engine/trace_format.h"
#include "engine/units.h"
#include "status/server.h"

struct runner {
	struct runner_config *config;
	sd_event *loop;
	sd_event_source *deadline;
	struct policy *policy;
	struct trace_writer *trace;
	struct worker *printer;
	struct action_log *action_log;
	struct status_server *status_server;
	struct job_map job_map;
	struct run_stats stats;
	struct lock_hints lock_hints;
	struct advice advice;
	struct keeper keeper;
	struct slot_host slot_host;
	struct slot *slots;
	uint64_t slot_count; /* later slots have never been used */
	struct units *units; /* NULL without max_units */

	uint64_t began_ns;
	uint64_t root_job; /* or 0 */
	uint64_t line_bytes;
	uint64_t waiting_jobs;
	bool has_more_input;

	/* Jobs that the policy has started but that could not be launched. */
	uint64_t unlaunched[POLICY_MAX_SLOTS];
	size_t unlaunched_count;

	int err;
	int signal;
	uint64_t signal_ns;
	bool ending, was_hung_up;
	bool has_forwarded_end; /* a signal to end has gone to the job in the foreground */
	bool stalled;		/* the last output could not be written, because nobody reads it */
	uint64_t suspend_by_ns; /* after Ctrl-Z, when to suspend at the latest. Otherwise 0 */
};

/* runner.c */
bool runner_report_failures(struct runner *runner);

/* dispatch.c */
void dispatch_flush_stats(struct runner *runner, bool last);
int dispatch_observe(struct runner *runner, struct observation observation, const char *name);
void dispatch_reaper_message(void *context, struct slot *slot, struct message *message);

/* status_source.c */
int status_source_start(struct runner *runner);

/* control.c */
int control_start(struct runner *runner);

/* signals.c */
int signals_start(struct runner *runner);
void signals_suspend_when_ready(struct runner *runner);
/* Call when the loop has ended. Whatever blocks from then on, a signal still ends the process. */
void signals_limit_closing(const struct runner *runner);
