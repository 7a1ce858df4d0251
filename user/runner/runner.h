/* The event loop of `run` and `exec`: observations go to the policy, and its actions to the jobs.
 */
#pragma once

#include "base/worker.h"
#include "runner/keeper/keeper.h"
#include "runner/keeper/launch.h"
#include "sensor/sensor.h"
#include "view/summary.h"

struct runner;

/* What differs between `run` and `exec`. None of these may block. */
struct runner_client {
	/* Once, when the loop is ready. */
	int (*begin)(void *context, struct runner *runner);
	/* After every event: submits jobs as needed, and says whether more may come. */
	bool (*feed)(void *context, struct runner *runner);
	/* Fills in the command and the limits. data is what came with runner_submit(). */
	int (*describe)(void *context, void *data, uint32_t slot, struct launch *launch);
	/* Gets ACTION_REQUEUE or ACTION_FINISH, and may take the spooled stdout and stderr. */
	void (*conclude)(void *context, void *data, const struct action *action, int spool_fds[2]);
	/* Once, when nothing runs any more. It may correct the totals, and return a logged error.
	 */
	int (*end)(void *context, struct policy_totals *totals);
	void *context;
};

struct runner_config {
	struct policy_config policy;
	struct keeper_config keeper;
	struct sensor *sensor;
	const char *record_path; /* or NULL */
	struct runner_client client;
};

struct runner_result {
	struct summary summary;
	int signal;	     /* that ended the run, or 0 */
	bool survivors;	     /* of SIGKILL, so there is no waiting for the keeper */
	bool output_stalled; /* and then nobody read what was left to print */
};

/* Returns when every job is over. The result is valid even on an error. Logs. */
int runner_run(struct runner_config *config, struct runner_result *result);

/* For clients. Numbers must rise. */
int runner_submit(struct runner *runner, const struct observation *submit, const char *name,
		  void *data);
const struct policy_totals *runner_totals(const struct runner *runner);

/* The thread that owns stdout and stderr while the run lasts. */
struct worker *runner_printer(const struct runner *runner);

/* Calls feed again whenever a worker of the client's has finished its work. */
int runner_watch_worker(struct runner *runner, const struct worker *worker);

/* Ends the run, with an error that has been logged. */
void runner_fail(struct runner *runner, int err);
