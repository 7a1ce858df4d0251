/*
 * A random world for the policy to run in: jobs that ramp, jump, shrink, ignore SIGTERM and leave
 * processes behind, on a host that other programs come to and go from. It asserts what must hold
 * after every action.
 */
#pragma once

#include "runner/trace_format.h"
#include "test.h"

#define WORLD_MAX_JOBS 24

enum world_state {
	WORLD_WAITING,
	WORLD_RUNNING,
	WORLD_PAUSED,
	WORLD_DYING,
	WORLD_GONE, /* until the policy has said what that means */
	WORLD_FINISHED,
};

struct world_job {
	uint64_t need_bytes, cap_bytes, step_bytes;
	uint64_t plateau_ticks, term_ticks;
	bool populates; /* so the brake does not stop it */
	bool leaves_processes;

	enum world_state state;
	uint64_t attempts, usage_bytes, brake_bytes, ticks_left;
	bool braked, brake_reported, exited;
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
	bool has_others, suspended, asked;
};

uint64_t world_roll(struct world *world, uint64_t below);
void world_init(struct world *world, uint64_t seed);

/* Until the policy is idle, which it asserts that it will be. */
void world_run(struct world *world);
