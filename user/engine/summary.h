/* The summary of a whole run: its closing line, and the JSON of --summary. */
#pragma once

#include "base/util.h"
#include "engine/policy/sizing.h"
#include "engine/sensor/sensor.h"

struct summary {
	struct policy_totals totals;
	struct needs needs;
	uint64_t budget_bytes;
	uint64_t skipped;  /* items that an earlier run has done */
	uint64_t bound_ns; /* in a simulation, a lower bound on the time of any schedule */
	const char *sensor;
	const char *job_noun;	      /* from policy_config_job_noun(). NULL for "job" */
	const char *failures_command; /* a command that lists the failed jobs, or NULL */
	bool has_cgroups;
	bool was_cancelled;	 /* the command that runs the jobs */
	bool errors_are_ignored; /* jobs have failed, but the command that ran them has not */
	struct sensor_losses losses;
	const char *brake; /* from sensor_brake_name() */
	struct brake_counts brakes;
};

/* The caller frees the line. */
char *summary_line(const struct summary *summary);

/* For example "420 MiB to finish, and 1.6 GiB for nothing to wait at -j 4". The caller frees it. */
char *summary_needs(const struct summary *summary, uint64_t slots);

/* A negative exit_status is left out. */
int summary_write_json(const struct summary *summary, int exit_status, FILE *out);
