/* A job of `run`: its items, and the command and file names that they make. */
#pragma once

#include "runner/input/command.h"
#include "runner/input/items.h"
#include "runner/output/run_stats.h"

/* What is the same for every job. */
struct job_spec {
	struct command command;
	const char *output;   /* the template, or NULL */
	struct limits limits; /* unless a manifest gives them */
	uint64_t chunk_items;
};

struct batch_job {
	struct item *items;
	uint64_t count;
	uint64_t position; /* of its first item, among those that this run takes */
	uint64_t number;   /* {#} */
	uint64_t stops;
	char *name; /* its first item, shortened and escaped */
	char *path; /* with --output */

	/* Of the present attempt */
	/* its number. Unlike HIGHWATER_ATTEMPT, this does not start again after a split */
	uint64_t tries;
	char *draft, *spool;
	uint32_t slot;
	uint64_t started_at_ns;		     /* since 1970 */
	struct observation request;	     /* its OBSERVED_SUBMIT, but for the number */
	struct attempt_stats *attempt_stats; /* from its end until the journal has it */
};

/* Takes the items. */
struct batch_job *batch_job_new(const struct job_spec *job_spec, struct item *items,
				uint64_t position);

/* Leaves the job its first items, and returns a job of the rest. */
struct batch_job *batch_job_split(const struct job_spec *job_spec, struct batch_job *job,
				  uint64_t kept);

/* All but the items and the attempt_stats, for an attempt that the job itself will outlive. */
struct batch_job *batch_job_copy_attempt(const struct batch_job *job);

void batch_job_free(void *data);

/* The size of the regular files that its items name, or UINT64_MAX if there are none. It blocks. */
uint64_t batch_job_input_bytes(const struct batch_job *job);

int batch_job_argv(const struct job_spec *job_spec, const struct batch_job *job,
		   struct strings *argv);

/* Both allocate: the command as a person would type it, and what --tag puts before each line. */
char *batch_job_show(const struct job_spec *job_spec, const struct batch_job *job);
char *batch_job_tag(const struct batch_job *job);
