/*
 * The policy: state and an observation in, actions out. It does no I/O and reads no clock, so the
 * same observations always give the same actions. Any observation is safe at any time: one about
 * a job that is not running is ignored.
 */
#pragma once

#include <stddef.h>

#include "base/util.h"
#include "engine/policy/action.h"
#include "engine/policy/observation.h"

#define POLICY_MAX_SLOTS 4096

/* About what a hard disk writes. The first page-out corrects it. */
#define POLICY_PAGE_OUT_BYTES_PER_S (100 * MIB)

#define POLICY_WHOLE_BUDGET 10000

/* The policy numbers the jobs that it creates by splitting a chunk, starting here. */
#define POLICY_FIRST_SPLIT_JOB (UINT64_C(1) << 40)

struct policy_config {
	uint64_t slots;
	uint64_t max_slots; /* the most that OBSERVED_SET_SLOTS can set, if more than slots */
	uint64_t max_units; /* how many units there can be beside those: see units.c */
	uint64_t budget_bytes;
	/* if not 0, the budget rises with the room, of which it is this many ten-thousandths */
	uint64_t budget_part;
	uint64_t available_bytes; /* at the start, with what other runs use */
	uint64_t reserve_bytes;
	uint64_t margin_bytes;
	uint64_t swap_budget_bytes, hugetlb_budget_bytes;
	uint64_t swap_reserve_bytes;
	/* a guess, until one has been timed. 0 if no job may be paged out */
	uint64_t page_out_bytes_per_s;
	uint64_t grow_percent; /* --grow: the new cap in percent of the old. 0 is off */
	uint64_t poll_ns;
	uint64_t grace_ns;
	uint64_t max_wait_ns;
	uint64_t pressure_grace_ns;
	uint64_t max_stops;
	uint64_t pressure; /* above this, in hundredths of a percent, admission is held; 0 is off */
	uint64_t chunk_items;	   /* -n */
	uint64_t tries;		   /* --retries: how often a job may fail in all */
	uint64_t timeout_ns;	   /* 0 for none */
	uint64_t delay_ns;	   /* the least time between two starts */
	uint64_t start_free_bytes; /* --memfree: no job starts beside others unless this is free */
	uint64_t halt_count;	   /* 0 for never */
	bool halt_on_failure, halt_on_success, halt_now;
	/* randomises waits, so that two runners do not stop jobs at the same moment */
	uint64_t seed;
	bool budget_given; /* without --budget, a job that runs alone may pass the budget */
	bool stop_on_projection;
	bool has_brake; /* BPF brakes at the line, and not at the next poll */
	bool runs_once; /* there is one job, and it is never requeued */
	/* a root job starts the others, and waits for them: see dependents.c */
	bool has_dependents;
};

static inline uint64_t policy_config_max_slots(const struct policy_config *config)
{
	return config->max_slots > config->slots ? config->max_slots : config->slots;
}

static inline uint64_t policy_config_max_active(const struct policy_config *config)
{
	return policy_config_max_slots(config) + config->max_units;
}

/* What messages call the jobs of this run. */
static inline const char *policy_config_job_noun(const struct policy_config *config)
{
	return config->has_dependents ? "step" : "job";
}

struct policy_totals {
	uint64_t jobs, done, failed, too_big, stops;
	uint64_t units, rewinds; /* a unit counts in `jobs` only if it has been ended for good */
	uint64_t page_outs, paged_out_bytes;
	uint64_t paged_out; /* how many jobs are, or are being */
	uint64_t disturbed; /* attempts */
	uint64_t queued, active, paused;
	uint64_t unscheduled; /* active jobs that take no turn: see job_is_unscheduled() */
	uint64_t usage_bytes;
	uint64_t peak_bytes;
	uint64_t cpu_ns, lost_cpu_ns;
	uint64_t wall_ns;
};

struct policy;

int policy_new(const struct policy_config *config, struct policy **policy);
void policy_free(struct policy *policy);

/* Returns the number of actions, or -ENOMEM. *actions is valid until the next call. */
int policy_step(struct policy *policy, const struct observation *observation,
		const struct action **actions);

/* When to send OBSERVED_DEADLINE, or UINT64_MAX. Longer waits are checked at each poll. */
uint64_t policy_deadline_ns(const struct policy *policy);

/* Whether to submit another job now, and how many items that job should have. */
bool policy_wants_jobs(const struct policy *policy);
uint64_t policy_chunk_items(const struct policy *policy);

/* Whether somebody waits who may have to be let go, so that a poll must say what the jobs do. */
bool policy_wants_activity(const struct policy *policy);

/* A job that the next poll should name if none of its threads is running, or 0. */
uint64_t policy_may_be_resting(const struct policy *policy);

/* What this run tells the others. epoch_ns is its start, on the clock that they share. */
struct claim policy_claim(const struct policy *policy, uint64_t epoch_ns);

/* This run's part of the query for its share. */
struct shares_query policy_shares_query(const struct policy *policy, uint64_t available_bytes);

/* Whether all jobs are over. Once the run is ending, survivors of SIGKILL do not count. */
bool policy_is_idle(const struct policy *policy);

const struct policy_totals *policy_totals(const struct policy *policy);

/* The settings as they are now. `highwater control` changes some. */
const struct policy_config *policy_settings(const struct policy *policy);
