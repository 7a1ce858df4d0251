/* `highwater run` as a client of the runner: one job for each item. */
#pragma once

#include "runner/batch/results.h"
#include "runner/input/command.h"
#include "runner/input/lines.h"
#include "runner/runner.h"

struct batch {
	/* The caller fills these in, and owns them. */
	struct command command;
	char *const *items;  /* from :::, up to a NULL; or NULL */
	struct lines *lines; /* if not */
	const char *output;  /* the template, or NULL */
	bool is_manifest;    /* lines are those of --manifest */
	struct limit_rules rules;
	struct request request; /* of the flags */
	struct limits limits;	/* that those give */
	uint64_t slots;

	struct runner *runner;
	struct results results;
	uint64_t last_job;
	struct refusal refusal;
	bool swap_was_cut;
	bool exhausted;
	int input_err; /* the jobs read before it still run */
};

/* For lines_open(), with the batch as its context. */
const char *batch_check_manifest_line(void *context, const char *line);

struct runner_client batch_client(struct batch *batch);

/* What makes two runs the same one, for state_lock(). source names where the items come from. */
uint64_t batch_identity(const struct batch *batch, const char *source);
