/*
 * How runs share a host's room without a broker. Each publishes a claim, and each works out its own
 * part from all the claims by the same rules, so they agree:
 *
 *   1. The room is shared max-min fairly, among users first and then among each user's runs.
 *   2. Of the runs that wait to start a job, the one that has least of its share goes first.
 *   3. When the room is full, the youngest attempt yields to the oldest one that is paused.
 *
 * A claim may be false. Another user's can bring a run down to its fair share, and no further.
 */
#pragma once

#include <stddef.h>

#include "base/util.h"

#define SHARES_MAX_RUNS 256

/* An attempt younger than this is stopped at once, because it rarely ends before the wait does. */
#define PATIENCE_FROM_NS (10 * SECOND_NS)

/* Paused jobs wait for this part of a victim's running time before it is stopped. */
#define PATIENCE 0.25

/* Other users read this, so it has figures only. Times are on one clock, and 0 means none. */
struct claim {
	uint64_t usage_bytes;
	uint64_t committed_bytes; /* with what its running jobs are expected to take yet */
	uint64_t demand_bytes;	  /* with what it would start if it had the room */
	uint64_t next_bytes;	  /* the need of the job that waits to start */
	uint64_t waiting_since_ns;
	uint64_t blocked_started_ns, blocked_since_ns; /* of its oldest attempt that lacks room */
	uint64_t youngest_started_ns;		       /* among those that it could stop */
	uint64_t is_working, is_freeing;	       /* the second while a stop takes effect */
};

struct claimant {
	uint64_t id, uid;
	struct claim claim;
};

/* What the policy observes of the other runs. All of it is 0 if there is none. */
struct share {
	uint64_t runs;		  /* with this one */
	uint64_t peers_bytes;	  /* what the others use */
	uint64_t bytes;		  /* the most that this run is due */
	uint64_t allowance_bytes; /* what it may have committed after a start */
	bool has_turn;		  /* waiting for the others would gain nothing */
	bool peers_work, peers_are_blocked;
	bool must_yield;  /* this run's youngest attempt, to another run's older one */
	bool peer_yields; /* the other way round */
};

struct shares_query {
	const struct claimant *all; /* the first is the run that asks */
	size_t count;
	uint64_t room_bytes;   /* its usage + available - its reserve */
	uint64_t budget_bytes; /* for all runs together, or UINT64_MAX */
	uint64_t now_ns;
};

struct share shares_compute(const struct shares_query *query);

/* The run for which the first one waits most, or NULL if it waits for none. */
const struct claimant *shares_find_obstacle(const struct shares_query *query);
