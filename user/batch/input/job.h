/* A job of `run`: its items, and the command and file names that are built from them. */
#pragma once

#include <stdatomic.h>

#include "batch/input/command.h"
#include "batch/input/items.h"
#include "engine/run_stats.h"
#include "host/effect_report.h"

/* The settings that all jobs of a batch share. */
struct job_spec {
	struct dialect dialect;
	struct command command;
	/* Templates. Each is NULL without its flag. */
	const char *output, *results, *workdir, *tag;
	struct limits limits; /* not used for a manifest */

	uint64_t chunk_items;
	uint64_t line_bytes;	/* a chunk's command line may be this long */
	bool refuses_long_line; /* -s: even one item may not pass line_bytes */
	bool fills_line;	/* chunks are as large as the line allows, so their sizes vary */
	uint64_t spread_jobs;	/* if not 0, the last chunk is divided among this many jobs */
	bool keeps_chunks;	/* a chunk's items belong together, so it is never split */
	bool drops_items;	/* -n0 */

	bool is_safe_to_repeat;
	int niceness;
	bool echoes_to_stdout, echoes_to_stderr; /* the command: -v and -t */
	uint64_t variant; /* a hash of the flags that change what the command's words mean, or 0 */
};

/* One of an attempt's spool files. It is held open if possible, because a job may delete it. */
struct spooled {
	int fd; /* or -1 */
	bool has_output;
};

struct batch_job {
	struct item *items;
	uint64_t count;
	uint64_t position; /* of its first item, among those that this run takes */
	uint64_t number;   /* {#} */
	uint64_t stops;
	struct earlier_attempts earlier;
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
	struct spooled out, err;
	atomic_uint *held_fds; /* counts the open spool files of all jobs */
	char *problem;	       /* why highwater itself has failed the attempt, or NULL */
};

/* The {#} of a job that starts with this item, unless jobs are numbered as they are made. */
uint64_t batch_job_number(const struct job_spec *job_spec, const struct item *first);

/* Takes ownership of items. */
struct batch_job *batch_job_new(const struct job_spec *job_spec, struct item *items,
				uint64_t position, uint64_t number);

/* Keeps the first `kept` items in job, and returns a new job with the rest. */
struct batch_job *batch_job_split(const struct job_spec *job_spec, struct batch_job *job,
				  uint64_t kept);

/*
 * Copies the job without its items, attempt_stats and open files, to deliver an attempt while the
 * job lives on.
 */
struct batch_job *batch_job_copy_attempt(const struct batch_job *job);

void batch_job_close_spool(struct batch_job *job);
void batch_job_free(void *data);

/* Opens the spooled stdout or stderr for reading. suffix is SPOOL_OUT or SPOOL_ERR. */
int batch_job_open_spool(const struct batch_job *job, const char *suffix);

/*
 * The total size of the regular files that the items name, or UINT64_MAX if none. This can block.
 */
uint64_t batch_job_input_bytes(const struct batch_job *job);

/* out is the value of {out}. refusal is as for command_expand(). */
int batch_job_argv(const struct job_spec *job_spec, const struct batch_job *job, const char *out,
		   struct strings *argv, const char **refusal);

/* The caller frees the text of each of these. */
char *batch_job_show(const struct job_spec *job_spec, const struct batch_job *job);
char *batch_job_expand(const struct job_spec *job_spec, const struct batch_job *job,
		       const char *template);
char *batch_job_tag(const struct job_spec *job_spec, const struct batch_job *job);

/* The path of --output for a job that starts with this item. The caller frees it. */
char *batch_job_path(const struct job_spec *job_spec, const struct item *first, uint64_t number);
