/*
 * Runs profiles through the policy, in simulated time. The brake is exact, SIGTERM works at once,
 * and no other program takes memory.
 */
#pragma once

#include "runner/summary.h"
#include "simulate/profile.h"

struct simulation {
	const struct policy_config *config;
	/* Hands over the next profile. -ENODATA at the end; other errors have been logged. */
	int (*next)(void *context, struct profile **profile);
	void *context;
	uint64_t cap_bytes; /* for every job, if not 0 */
	uint64_t cpus;	    /* that the jobs share; with 0, each has all that it wants */
	bool history;	    /* as if the jobs had been run before */
};

/*
 * The summary's bound_ns is the largest of total time / slots, memory-time / budget, and the
 * longest job.
 */
int simulate_run(const struct simulation *simulation, struct summary *summary);
