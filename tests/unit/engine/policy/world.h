/*
 * A random environment for the policy. Jobs ramp, jump, shrink, ignore SIGTERM and leave processes
 * behind, while other programs take and free memory. Invariants are asserted after every action.
 */
#pragma once

#include "engine/trace_format.h"
#include "test.h"

#define WORLD_MAX_JOBS 24

enum world_state {
	WORLD_WAITING,
	WORLD_RUNNING,
	WORLD_PAUSED,
	WORLD_DYING,
	WORLD_GONE, /* the attempt has ended, and is not yet requeued or finished */
	WORLD_FINISHED,
};

struct world_job {
	uint64_t need_bytes, cap_bytes, step_bytes;
	uint64_t plateau_ticks, term_ticks;
	bool populates; /* allocates as with MAP_POPULATE, which the brake cannot interrupt */
	bool leaves_processes;
	uint64_t irreversible_bytes; /* past this size an attempt cannot be repeated. 0 for never */

	enum world_state state;
	uint64_t attempts, usage_bytes, brake_bytes, ticks_left;
	uint64_t paged_bytes, paging_ticks;
	bool braked, brake_reported, exited;
	bool is_irreversible, awaits_look;
	enum reason outcome;
};

struct world {
	uint64_t dice;
	struct policy_config config;
	struct policy *policy;
	struct trace_writer *trace; /* may be NULL */
	struct world_job jobs[WORLD_MAX_JOBS + 1];
	uint64_t job_count, submitted;
	uint64_t now_ns, line_bytes, others_bytes;
	bool has_effects;   /* set it after world_init(), to have the jobs looked at */
	bool swap_may_fail; /* so a page-out may move half, or never end */
	bool has_others, suspended, asked;
};

uint64_t world_roll(struct world *world, uint64_t below);
void world_init(struct world *world, uint64_t seed);

/* Call after world_init(). */
void world_add_swap(struct world *world);

/* Runs until the policy is idle, and fails the test if that never happens. */
void world_run(struct world *world);
