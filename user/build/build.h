/*
 * `highwater build` as a client of the engine. The build's command is the root job, and runs in
 * the foreground. Each client that connects brings one step, which becomes a job of its own.
 * Any other process that grows large becomes a unit.
 */
#pragma once

#include <sys/queue.h>

#include "build/servers.h"
#include "build/step_history.h"
#include "build/submit_socket.h"
#include "build/timeout_hint.h"
#include "engine/foreground.h"
#include "engine/setup.h"

#define BUILD_TOOL_JOB 1

struct step;
TAILQ_HEAD(step_list, step);

struct build {
	/* The caller fills these in. */
	struct foreground tool;
	const struct limit_rules *rules;
	struct request request; /* for each step, unless it has its own --mem */
	const struct runner_config *config;
	int listen_fd;
	struct step_history history;
	const char *failures_command;

	struct runner *runner;
	char *folder; /* steps are named relative to this */
	struct server_watch *servers;
	sd_event_source *listener;
	struct sensor_family *family;
	uint64_t last_job, connections;
	/*
	 * Each step is in one of these. Urgent steps are those that a running job may be waiting
	 * for.
	 */
	struct step_list urgent, waiting, others;
	/* units, and steps that the hook has found, that were stopped for good */
	uint64_t hidden_stops;
	uint64_t waiting_count; /* in the first two */
	struct attempt_stats *tool_stats;
	struct timeout_hint timeout_hint;
};

/* Also adapts the options to a build. */
struct runner_client build_client(struct build *build, struct setup_options *options);

/* The command's status, unless that is 0 although a step was stopped for good. Logs that. */
int build_exit_status(const struct build *build);
