/*
 * Runs profiles through the policy, in simulated time. The brake is exact, SIGTERM works at once,
 * and no other program takes memory.
 */
#pragma once

#include "engine/summary.h"
#include "simulate/profile.h"

struct simulation {
	const struct policy_config *config;
	/* Returns the next profile in *profile, or -ENODATA at the end. Logs other errors. */
	int (*next)(void *context, struct profile **profile);
	/*
	 * Optional, for one run without history. The first says when the next job is ready, or
	 * UINT64_MAX while that depends on jobs that have not ended.
	 */
	uint64_t (*ready_ns)(void *context);
	void (*note_end)(void *context, const struct profile *profile, uint64_t now_ns);
	void *context;
	uint64_t cap_bytes; /* for every job, if not 0 */
	uint64_t cpus;	    /* the CPUs that the jobs share. 0 is unlimited */
	uint64_t runs;	    /* among which the jobs are dealt, up to SHARES_MAX_RUNS. 0 is 1 */
	bool history;	    /* as if the jobs had been run before */
};

/*
 * The summary's bound_ns is the largest of total time / slots, memory-time / budget, and the
 * longest job.
 */
int simulate_run(const struct simulation *simulation, struct summary *summary);
