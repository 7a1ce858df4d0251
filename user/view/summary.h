/* The account of a whole run: its closing line, and the JSON of --summary. */
#pragma once

#include "base/util.h"
#include "policy/policy.h"
#include "sensor/sensor.h"

struct summary {
	struct policy_totals totals;
	uint64_t budget_bytes;
	const char *sensor;
	bool has_cgroups;
	struct sensor_losses losses;
};

/* Allocated. */
char *summary_line(const struct summary *summary);

int summary_write_json(const struct summary *summary, FILE *out);
