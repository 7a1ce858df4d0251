/*
 * Keeps a root's small processes from filling the budget, as when `make -j` starts thousands that
 * all wait for their turn. While there is such a crowd, whatever starts more processes is held, and
 * smaller processes become units, so that they can be paused one by one.
 */
#include "engine/policy/state.h"

/* A process becomes a unit at this part of the budget, within these bounds. */
#define UNIT_DIVISOR 64
#define UNIT_MIN_BYTES (2 * MIB)
#define UNIT_MAX_BYTES (64 * MIB)
#define UNIT_IN_CROWD_DIVISOR 8

/* Parts of the budget. A crowd lasts until it has fallen by a third, so that it does not flap. */
#define WAITING_CROWD_DIVISOR 8
#define ANY_CROWD_DIVISOR 4

/* So many waiting jobs, for each slot, keep the slots busy while the spawner is held. */
#define WAITERS_PER_SLOT 2

uint64_t crowd_unit_bytes(const struct policy *policy)
{
	uint64_t bytes = budget_shared_bytes(policy) / UNIT_DIVISOR;

	if (!policy->config.max_units)
		return 0;

	bytes = MIN(MAX(bytes, UNIT_MIN_BYTES), UNIT_MAX_BYTES);
	return roundup(policy->is_crowded ? bytes / UNIT_IN_CROWD_DIVISOR : bytes, MIB);
}

static bool crowd_is_there(const struct policy *policy)
{
	uint64_t line_bytes = budget_shared_bytes(policy) / 3 * (policy->is_crowded ? 2 : 3);
	uint64_t waiters = policy->waiting_steps, root_bytes = 0, waiters_bytes = 0;

	for_each_active_job(job, policy) {
		/* While steps wait, a running unit may be the wrapper that waits for one. */
		bool waits = job->role == ROLE_UNIT && !job->is_spawner &&
			     (job->state == JOB_PAUSED || policy->waiting_steps);

		root_bytes += job->role == ROLE_ROOT ? job->attempt.usage_bytes : 0;
		waiters_bytes += waits ? job->attempt.usage_bytes : 0;
		waiters += job->state == JOB_PAUSED;
	}
	return root_bytes > line_bytes / ANY_CROWD_DIVISOR ||
	       (waiters > WAITERS_PER_SLOT * policy->config.slots &&
		root_bytes + waiters_bytes > line_bytes / WAITING_CROWD_DIVISOR);
}

/*
 * The others may be waiting for a held spawner, so a standstill lets it go until it spawns again.
 */
void crowd_review(struct policy *policy)
{
	bool is_crowded = policy->config.max_units && crowd_is_there(policy);
	bool is_stuck = is_crowded && standoff_is_standstill(policy) &&
			policy->spawners_held_ns < policy->idle_since_ns;

	if (is_crowded == policy->is_crowded && !is_stuck)
		return;

	policy->is_crowded = is_crowded;
	policy->spawners_held_ns = policy->now_ns;
	policy_emit(policy, (struct action){ .kind = is_crowded ? ACTION_HOLD_SPAWNERS :
								  ACTION_FREE_SPAWNERS,
					     .usage_bytes = budget_used_bytes(policy),
					     .limit_bytes = budget_shared_bytes(policy) });
}
