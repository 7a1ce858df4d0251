/* The summary of a whole run: its closing line, and the JSON of --summary. */
#pragma once

#include "base/util.h"
#include "engine/policy/policy.h"
#include "engine/sensor/sensor.h"

struct summary {
	struct policy_totals totals;
	uint64_t budget_bytes;
	uint64_t skipped;  /* items that an earlier run has done */
	uint64_t bound_ns; /* in a simulation, a lower bound on the time of any schedule */
	const char *sensor;
	const char *job_noun;	      /* from policy_config_job_noun(). NULL for "job" */
	const char *failures_command; /* a command that lists the failed jobs, or NULL */
	bool has_cgroups;
	struct sensor_losses losses;
	const char *brake; /* from sensor_brake_name() */
	struct brake_counts brakes;
};

/* The caller frees the line. */
char *summary_line(const struct summary *summary);

int summary_write_json(const struct summary *summary, FILE *out);
