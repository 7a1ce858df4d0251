/*
 * Whether memory pressure holds admission. It never stops anything. Pure, and shared with `admit`.
 */
#pragma once

#include "base/util.h"

/* Pressure is PSI's `some avg10`, in hundredths of a percent. */
struct pressure_gate {
	uint64_t above_ns; /* when it was last above the threshold */
	uint64_t idle_ns;  /* since when it has held with no job running */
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
