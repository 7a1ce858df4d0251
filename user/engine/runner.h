/*
 * The event loop of `run`, `exec` and `build`: observations go to the policy, and its actions to
 * the jobs.
 */
#pragma once

#include "base/worker.h"
#include "engine/process/keeper.h"
#include "engine/process/launch.h"
#include "engine/sensor/sensor.h"
#include "engine/summary.h"

struct action_message;
struct record;
struct runner;
struct slot;

enum runner_next {
	RUNNER_DONE, /* the client has nothing more to submit, or to wait for */
	RUNNER_WAIT,
	RUNNER_CALL_AGAIN, /* without waiting for an event */
};

/* The callbacks in which `run`, `exec` and `build` differ. Only `end` may block. */
struct runner_client {
	/* Called once, when the loop is ready. */
	int (*begin)(void *context, struct runner *runner);
	/* Called after every event, to submit jobs. */
	enum runner_next (*feed)(void *context, struct runner *runner);
	/* Fills in the command and the limits. data is what came with runner_submit(). */
	int (*describe)(void *context, void *data, uint32_t slot, struct launch *launch);
	/* Optional. Starts the attempt in place of slot_launch(). */
	int (*launch)(void *context, void *data, struct slot *slot, const struct launch *launch);
	/* With `launch`. Asks for a look at that attempt, which slot_note_look() answers. */
	void (*look)(void *context, void *data);
	/* Optional. Gets the MESSAGE_ENDED before `conclude`, and may take its descriptors. */
	void (*collect)(void *context, void *data, struct message *ended);
	/* Optional. Returns a job's command for SIGUSR1, which the caller frees. */
	char *(*show)(void *context, void *data);
	/* Gets ACTION_REQUEUE, ACTION_FINISH and ACTION_HALT. */
	void (*conclude)(void *context, void *data, const struct action *action);
	/* Keeps the first `kept` items in a chunk. Returns the data and the name of the rest. */
	void *(*split)(void *context, void *data, uint64_t kept, const char **name);
	/* Optional. Gets each trace record, after the actions have been carried out. */
	void (*tap)(void *context, const struct record *record);
	/*
	 * Called once, when no job is left. It may correct the summary, and return an error that it
	 * has logged. If `delivered` is false, the printer is blocked and must not be waited for.
	 */
	int (*end)(void *context, struct summary *summary, bool delivered);
	void *context;
};

struct runner_config {
	struct policy_config policy;
	struct keeper_config keeper;
	struct sensor *sensor;
	const char *record_path, *metrics_path; /* or NULL */
	int listen_fd;				/* where viewers connect, or -1 */
	int control_fd;				/* where `highwater control` connects, or -1 */
	uint64_t spare_fds; /* descriptors that the client may hold, beside what the slots need */
	bool as_parallel;   /* GNU parallel's signals, and no line for a job's own failure */
	struct runner_client client;
};

struct runner_result {
	struct summary summary;
	int signal;	     /* the signal that ended the run, or 0 */
	bool survivors;	     /* a process has survived SIGKILL, so do not wait for the keeper */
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

/* How many jobs are still to be submitted, for viewers. */
void runner_note_waiting(struct runner *runner, uint64_t jobs);

/* The thread that owns stdout and stderr while the run lasts. */
struct worker *runner_printer(const struct runner *runner);

/* Makes the loop call `feed` whenever this worker has finished its work. */
int runner_watch_worker(struct runner *runner, const struct worker *worker);

/* Ends the run, with an error that has been logged. */
void runner_fail(struct runner *runner, int err);
