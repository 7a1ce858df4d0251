/*
 * How much memory a run needs, from the peaks of its jobs. The run's own peak cannot say that,
 * because the policy keeps it at the budget.
 */
#pragma once

#include "engine/policy/policy.h"

struct sizing_class {
	uint64_t width; /* how many of these jobs want to run at once */
	size_t count;
	uint64_t peaks_bytes[POLICY_MAX_SLOTS]; /* the highest first */
};

/* All zeros has seen no job. */
struct sizing {
	struct sizing_class ordinary, pinned;
	uint64_t root_bytes;
	uint64_t beside_bytes; /* the most that others have held while an ordinary job ran */
	uint64_t held_bytes;   /* the most that the root and the pinned jobs have held together */
	uint64_t enough_bytes; /* a budget in which the root has succeeded, or 0 */
	bool has_cut_job;
};

struct needs {
	uint64_t min_budget_bytes;
	uint64_t full_speed_budget_bytes;
	uint64_t root_bytes; /* part of both */
	bool is_lower_bound; /* some job was cut */
};

struct sizing_job {
	uint64_t peak_bytes, reserved_bytes;
	bool is_pinned;
	bool was_cut; /* before it had all that it needs */
};

void sizing_add_job(struct sizing *sizing, struct sizing_job job);
struct needs sizing_compute(const struct sizing *sizing);

/* From the jobs that have ended so far. */
struct needs policy_needs(const struct policy *policy);
