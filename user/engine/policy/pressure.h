/*
 * Decides whether memory pressure holds new jobs. Pressure never stops a job. `admit` uses this
 * too.
 */
#pragma once

#include "base/util.h"

/* Pressure is PSI's `some avg10`, in hundredths of a percent. */
struct pressure_gate {
	uint64_t above_ns; /* when the pressure was last above the threshold */
	uint64_t idle_ns;  /* since when the hold has lasted with no job running */
	bool holding;
	bool escaped; /* one job at a time may start, for the rest of this hold */
};

struct pressure_reading {
	uint64_t time_ns;
	uint64_t pressure, threshold; /* a threshold of 0 is off */
	uint64_t grace_ns;
	bool idle;
};

void pressure_update(struct pressure_gate *gate, const struct pressure_reading *reading);
