/*
 * A runner is one run of the engine: an event loop in which observations go to the policy, and its
 * actions to the jobs. A client says what the jobs are, and gets their results.
 */
#pragma once

#include "base/log.h"
#include "base/worker.h"
#include "engine/advice.h"
#include "engine/process/keeper.h"
#include "engine/process/launch.h"
#include "engine/run_stats.h"
#include "engine/sensor/sensor.h"
#include "engine/sharing.h"
#include "engine/summary.h"

/* A shell adds this to the number of the signal that has ended a process. */
#define EXIT_SIGNALED 128

struct action_message;
struct runner;
struct slot;

enum runner_next {
	RUNNER_DONE, /* the client has nothing more to submit, or to wait for */
	RUNNER_WAIT,
	RUNNER_CALL_AGAIN, /* without waiting for an event */
};

/* What a client may keep of a unit: see units.h. */
struct runner_unit {
	char *name;
	struct observation submit;
	uint32_t slot;
	uint64_t started_at_ns; /* since 1970 */
	bool was_ended_waiting; /* it has died, or was told to end, while highwater held it */
};

/* Only `end` may block. */
struct runner_client {
	/* Optional. Called once, when the loop is ready. */
	int (*begin)(void *context, struct runner *runner);
	/* Called after every event, to submit jobs. */
	enum runner_next (*feed)(void *context, struct runner *runner);
	/* Fills in the command and the limits. data is what came with runner_submit(). */
	int (*describe)(void *context, void *data, uint32_t slot, struct launch *launch);
	/* Optional. Starts the attempt in place of slot_launch(). */
	int (*launch)(void *context, void *data, struct slot *slot, const struct launch *launch);
	/* Optional. Gets the MESSAGE_ENDED before `conclude`, and may take its descriptors. */
	void (*collect)(void *context, void *data, struct message *ended);
	/* Optional. Returns a job's command for SIGUSR1, which the caller frees. */
	char *(*show)(void *context, void *data);
	/* Optional. Gets ACTION_STOP and ACTION_HALT. */
	void (*notice)(void *context, void *data, const struct action *action);
	/* Gets ACTION_REQUEUE and ACTION_FINISH, and owns stats, which may be NULL. */
	void (*conclude)(void *context, void *data, const struct action *end,
			 struct attempt_stats *stats);
	/* Keeps the first `kept` items in a chunk. Returns the data and the name of the rest. */
	void *(*split)(void *context, void *data, uint64_t kept, const char **name);
	/* With max_units. Sets submit.job to the next number, and may set expected_bytes. */
	void (*number_unit)(void *context, struct runner_unit *unit);
	/* With max_units, in place of `conclude`. */
	void (*conclude_unit)(void *context, const struct runner_unit *unit,
			      const struct action *end, struct attempt_stats *stats);
	/* Optional. Without it, no statistics are collected. */
	void (*store_stats)(void *context, const struct stats_flush *flush);
	/*
	 * Called once, when no job is left. It may correct the summary, and return an error that it
	 * has logged. If `delivered` is false, the printer is blocked and must not be waited for.
	 */
	int (*end)(void *context, struct summary *summary, bool delivered);
	void *context;
};

/* How a run behaves toward its caller. */
struct runner_manner {
	bool in_foreground; /* the first job gets the caller's files, terminal and signals */
	bool drains_on_hangup;
	bool hides_failures; /* a job's own failure is logged only with --verbose */
	enum log_level first_line, first_line_without_bpf, last_line, last_line_after_stops;
	uint64_t long_wait_ns;	   /* a pause or a hold is logged once it has lasted this long */
	const char *drain_refusal; /* why the run cannot be drained, or NULL */
};

#define RUNNER_USUAL_MANNER                                                             \
	{                                                                               \
		.first_line = LOG_LEVEL_INFO, .first_line_without_bpf = LOG_LEVEL_INFO, \
		.last_line = LOG_LEVEL_INFO, .last_line_after_stops = LOG_LEVEL_INFO,   \
		.long_wait_ns = SECOND_NS                                               \
	}

struct runner_config {
	struct policy_config policy; /* at the start. policy_settings() has later changes */
	struct runner_manner manner;
	struct keeper_config keeper;
	struct sensor *sensor;
	struct sharing sharing;
	const char *record_path, *metrics_path; /* or NULL */
	int listen_fd;				/* where viewers connect, or -1 */
	int control_fd;				/* where `highwater control` connects, or -1 */
	uint64_t spare_fds; /* descriptors that the client may hold, beside what the slots need */
	uint64_t cpus;	    /* how many the run may use */
	const struct strings
		*repeatable; /* patterns of programs that may be rewound, like compilers */
	struct runner_client client;
};

struct runner_result {
	struct summary summary;
	struct advice advice;
	int signal;	     /* the signal that ended the run, or 0 */
	bool survivors;	     /* a process has survived SIGKILL, so do not wait for the keeper */
	bool was_hung_up;    /* SIGHUP has drained the run */
	bool output_stalled; /* after that signal, nobody read the remaining output */
};

/* Returns when every job is over. The result is valid even after an error. Logs its errors. */
int runner_run(struct runner_config *config, struct runner_result *result);

/* Ends the process as that signal would have. */
void signals_die_by(int number);

/* The rest is for clients. Each submitted job must have a higher number than the last. */
int runner_submit(struct runner *runner, const struct observation *submit, const char *name,
		  void *data);
void runner_describe_action(const struct runner *runner, const struct action *action,
			    struct action_message *message);
void runner_withdraw(struct runner *runner, uint64_t job);
sd_event *runner_loop(const struct runner *runner);
const struct policy *runner_policy(const struct runner *runner);
uint64_t runner_budget_bytes(const struct runner *runner);
uint64_t runner_now_ns(const struct runner *runner); /* since the run began */
bool runner_was_told_to_end(const struct runner *runner);

/* How many jobs are known that are not submitted yet, and whether the input may have more. */
void runner_note_waiting(struct runner *runner, uint64_t jobs, bool has_more_input);

/* The thread that owns stdout and stderr while the run lasts. */
struct worker *runner_printer(const struct runner *runner);

/* Makes the loop call `feed` whenever this worker has finished its work. */
int runner_watch_worker(struct runner *runner, const struct worker *worker);

/* Ends the run, with an error that has been logged. */
void runner_fail(struct runner *runner, int err);
