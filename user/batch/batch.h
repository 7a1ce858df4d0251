/* A batch: the engine's client for `run` and `parallel`. It submits jobs, and delivers results. */
#pragma once

#include "batch/input/queue.h"
#include "batch/output/progress.h"
#include "batch/output/result_writer.h"
#include "engine/runner.h"

struct batch {
	/* The caller sets these up, and owns them. */
	char *folder; /* the state folder */
	struct job_spec job_spec;
	struct items items;
	struct queue queue;
	struct state state;
	struct result_writer result_writer;
	enum progress_style progress_style;
	uint64_t spare_fds;
	char *failures_command; /* for the summary, or NULL */

	struct runner *runner;
	uint64_t total_items; /* UINT64_MAX if not known */
	uint64_t last_job;
	uint64_t finished_items;
	uint64_t tailed_ns, reported_ns;
	int input_end; /* 0, -ENODATA, or a logged error. Jobs queued before an error still run */
	bool is_complete;   /* every item has been run to its end, or skipped */
	struct action halt; /* ended_jobs is 0 unless --halt has triggered */
};

struct runner_client batch_client(struct batch *batch);

/* For struct state_request. The context is the batch. */
uint64_t batch_state_key(const struct batch *batch);
int batch_recover(void *context, struct journal *journal, const char *prefix);
