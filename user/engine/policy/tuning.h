/*
 * The constants that tools/bench/admission has tuned. A trace names the set that it was recorded
 * with, so that it replays exactly. To change a constant, add a set.
 */
#pragma once

#include "base/util.h"

#define TUNING_CURRENT 1

struct tuning {
	/* Once stops have cost this part of all running time, the guess for a new job is at its
	 * highest. */
	double loss_at_full_caution;
	/* A running job is taken to need at least this multiple of its peak so far. */
	double running_factor;
	/* Paused jobs wait for this part of a victim's running time before it is stopped. */
	double patience;
	/* How many younger jobs, for each slot, may start before a requeued job that does not fit.
	 */
	uint64_t passes_per_slot;
};

static inline const struct tuning *tuning_get(uint64_t set)
{
	static const struct tuning sets[TUNING_CURRENT + 1] = {
		{ .loss_at_full_caution = 0.04, .passes_per_slot = 1 },
		{ .loss_at_full_caution = 0.02,
		  .running_factor = 1.1,
		  .patience = 0.25,
		  .passes_per_slot = 64 },
	};

	return &sets[MIN(set, TUNING_CURRENT)];
}
