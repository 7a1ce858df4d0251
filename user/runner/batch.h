/* `highwater run` as a client of the runner. */
#pragma once

#include "runner/input/queue.h"
#include "runner/output/result_writer.h"
#include "runner/runner.h"

struct batch {
	/* The caller sets these up, and owns them. */
	char *folder; /* of the state */
	struct job_spec job_spec;
	struct items items;
	struct queue queue;
	struct state state;
	struct result_writer result_writer;
	struct run_stats run_stats;

	struct runner *runner;
	uint64_t total_items; /* UINT64_MAX if not known */
	uint64_t last_job;
	uint64_t finished_items;
	uint64_t tailed_ns, reported_ns;
	int input_end;	    /* -ENODATA or a logged error. The jobs before an error still run */
	struct action halt; /* its ended_jobs is 0 if there has been none */
};

struct runner_client batch_client(struct batch *batch);
