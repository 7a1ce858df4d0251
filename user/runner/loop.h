/* The runner's state, for the files that make up its loop. */
#pragma once

#include "runner/job_map.h"
#include "runner/process/slot.h"
#include "runner/runner.h"
#include "runner/trace_format.h"
#include "status/server.h"

struct runner {
	struct runner_config *config;
	sd_event *loop;
	sd_event_source *deadline;
	struct policy *policy;
	struct trace_writer *trace;
	struct worker *printer;
	struct status_server *status_server;
	struct job_map job_map;
	struct keeper keeper;
	struct slot_host slot_host;
	struct slot *slots;

	uint64_t began_ns;
	uint64_t line_bytes;
	uint64_t waiting_jobs;

	/* jobs that the policy has started, and we could not */
	uint64_t unlaunched[POLICY_MAX_SLOTS];
	size_t unlaunched_count;

	int err;
	int signal;
	uint64_t signal_ns;
	bool ending;
	bool stalled;		/* nobody read the last of the output */
	uint64_t suspend_by_ns; /* after Ctrl-Z; 0 otherwise */
};

/* runner.c */
bool runner_settle_failure(struct runner *runner);

/* dispatch.c */
void dispatch_record(struct runner *runner, const struct record *record);
int dispatch_observe(struct runner *runner, struct observation observation, const char *name);
void dispatch_report(void *context, struct slot *slot, struct message *message);

/* publish.c */
int status_source_start(struct runner *runner);

/* signals.c */
int signals_start(struct runner *runner);
void signals_suspend_when_ready(struct runner *runner);
