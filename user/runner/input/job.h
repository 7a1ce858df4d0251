/* A job of `run`: its items, and the command and file names that are built from them. */
#pragma once

#include "runner/input/command.h"
#include "runner/input/items.h"
#include "runner/output/run_stats.h"

/* The settings that all jobs of a batch share. */
struct job_spec {
	struct command command;
	const char *output;   /* the template of --output, or NULL */
	struct limits limits; /* not used for a manifest */
	uint64_t chunk_items;
};

struct batch_job {
	struct item *items;
	uint64_t count;
	uint64_t position; /* of its first item, among those that this run takes */
	uint64_t number;   /* {#} */
	uint64_t stops;
	char *name; /* its first item, shortened and escaped */
	char *path; /* the result's path, with --output */

	/* The rest describes the current attempt. */
	/* The attempt's number. Unlike HIGHWATER_ATTEMPT, it does not restart after a split. */
	uint64_t tries;
	char *draft, *spool;
	uint32_t slot;
	uint64_t started_at_ns;		     /* since 1970 */
	struct observation request;	     /* the OBSERVED_SUBMIT, without the job's number */
	struct attempt_stats *attempt_stats; /* set from the attempt's end until it is stored */
};

/* Takes ownership of items. */
struct batch_job *batch_job_new(const struct job_spec *job_spec, struct item *items,
				uint64_t position);

/* Keeps the first `kept` items in job, and returns a new job with the rest. */
struct batch_job *batch_job_split(const struct job_spec *job_spec, struct batch_job *job,
				  uint64_t kept);

/*
 * Copies the job without its items and attempt_stats, to deliver an attempt while the job lives on.
 */
struct batch_job *batch_job_copy_attempt(const struct batch_job *job);

void batch_job_free(void *data);

/*
 * The total size of the regular files that the items name, or UINT64_MAX if none. This can block.
 */
uint64_t batch_job_input_bytes(const struct batch_job *job);

int batch_job_argv(const struct job_spec *job_spec, const struct batch_job *job,
		   struct strings *argv);

/* The command as a person would type it, and the prefix of --tag. The caller frees both. */
char *batch_job_show(const struct job_spec *job_spec, const struct batch_job *job);
char *batch_job_tag(const struct batch_job *job);
