/* Drives the policy by hand, one observation at a time. Sizes are MiB, and times ms. */
#pragma once

#include "engine/policy/policy.h"
#include "test.h"

struct script {
	struct policy *policy;
	uint64_t now_ns;
	uint64_t available_mib;
	uint64_t pressure, own_pressure;
	bool spinning, idle, blocked; /* what polls say */
	uint64_t resting_job;
	uint64_t swap_free_mib;
	uint64_t paged_mib[64];
	uint64_t jobs;
	uint64_t usage_mib[64];	    /* each job's real usage, which a measurement reports */
	struct action actions[256]; /* since the last script_forget() */
	size_t count;
};

/* A budget of 1000 MiB on a host with ample memory, with the brake and the default settings. */
struct policy_config script_config(uint64_t slots);

/* Submits jobs, and forgets their starts. */
struct script script_start(struct policy_config config, uint64_t jobs);
void script_free(struct script *script);

/* Answers ACTION_MEASURE from usage_mib, as the sensor would. */
void script_see(struct script *script, struct observation observation);

/* Submits the next job with that request, and lets that much time pass. */
void script_add(struct script *script, struct observation request, uint64_t ms);

void script_submit(struct script *script, uint64_t cap_mib);
void script_sample(struct script *script, uint64_t job, uint64_t mib);
void script_brake(struct script *script, uint64_t job, uint64_t mib);
void script_end(struct script *script, uint64_t job, uint64_t status);

/* Lets time pass, with a poll every 100 ms. */
void script_wait(struct script *script, uint64_t ms);

/* Lets time pass until an action of this kind, as when a stop is put off for a while. */
void script_await(struct script *script, enum action_kind kind);

/* Gives jobs 1, 2, ... these sizes, up to a 0, and waits until they no longer count as growing. */
void script_settle(struct script *script, const uint64_t *mib);

/* The first action of this kind for `job`, or for any job if 0. NULL if there is none. */
const struct action *script_did(const struct script *script, enum action_kind kind, uint64_t job);
size_t script_count(const struct script *script, enum action_kind kind);
void script_forget(struct script *script);

#define SCRIPT(config, jobs)                                                    \
	CLEANUP(script_free) struct script script = script_start(config, jobs); \
	struct script *s = &script

#define SETTLE(...) script_settle(s, (const uint64_t[]){ __VA_ARGS__, 0 })
#define assert_did(kind, job) assert_non_null(script_did(s, kind, job))
#define assert_did_not(kind, job) assert_null(script_did(s, kind, job))
#define assert_why(kind, job, why)                                       \
	do {                                                             \
		assert_did(kind, job);                                   \
		assert_int_equal(script_did(s, kind, job)->reason, why); \
	} while (0)
