/*
 * Computes the limits on the jobs' total usage, from the budget and the memory that other programs
 * leave. The limit that applies at the moment is called the line.
 */
#include "engine/policy/state.h"

/* Available memory drifts, so other programs are blamed only once they have taken a tenth. */
#define OTHERS_BLAME_DIVISOR 10

/* A stop should free at least budget / 40, or the next stop would follow at once. */
#define MIN_GAIN_DIVISOR 40

/* A smaller rise of the room is drift, and leaves the budget as it is. */
#define RISE_DIVISOR 16

/* See budget_brake_bytes(). */
#define TOLERANCE_BYTES (3 * MIB)

uint64_t budget_used_bytes(const struct policy *policy)
{
	uint64_t total_bytes = 0;

	for_each_active_job(job, policy)
		total_bytes += job->attempt.usage_bytes;

	return total_bytes;
}

void budget_update_room(struct policy *policy, uint64_t available_bytes)
{
	uint64_t room_bytes = saturating_sub(budget_used_bytes(policy) + available_bytes,
					     policy->config.reserve_bytes);

	/* Whole MiB, so that noise does not move the line at every poll. */
	policy->room_bytes = room_bytes / MIB * MIB;

	/*
	 * Memory that a job has just freed can be counted both as usage and as available. So while
	 * jobs run, the ceiling rises by at most 0.5% at a time. A victim can take seconds to
	 * free its memory, so during a stop the ceiling does not rise at all.
	 */
	if (stop_is_pending(policy))
		return;
	if (policy->totals.active)
		room_bytes = MIN(room_bytes, policy->ceiling_bytes + policy->ceiling_bytes / 200);
	policy->ceiling_bytes = MAX(policy->ceiling_bytes, room_bytes / MIB * MIB);
}

/*
 * What the other runs use will be this run's to use too. Their figures lag behind the host's, so
 * only room that has lasted counts, and not while the runs are past it.
 */
void budget_follow_room(struct policy *policy)
{
	uint64_t room_bytes = UINT64_MAX, bytes;

	policy->shared_rooms[policy->polls++ % SETTLING_POLLS] =
		policy->room_bytes > budget_used_bytes(policy) ?
			policy->room_bytes + policy->share.peers_bytes / MIB * MIB :
			0;
	for (size_t i = 0; i < SETTLING_POLLS; i++)
		room_bytes = MIN(room_bytes, policy->shared_rooms[i]);

	if (policy->share.runs)
		policy->ceiling_bytes = MAX(policy->ceiling_bytes, room_bytes);

	bytes = room_bytes / POLICY_WHOLE_BUDGET * policy->config.budget_part;
	if (bytes > policy->config.budget_bytes + policy->config.budget_bytes / RISE_DIVISOR)
		policy->config.budget_bytes = bytes;
}

/* The budget that the line follows. A lower one waits for the attempts that began before it. */
struct budget budget_in_force(const struct policy *policy)
{
	const struct budget *old = &policy->old_budget;

	return (struct budget){ .bytes = MAX(policy->config.budget_bytes, old->bytes),
				.is_given =
					old->bytes ? old->is_given : policy->config.budget_given };
}

/* What several jobs may use together. */
uint64_t budget_shared_bytes(const struct policy *policy)
{
	return MIN(budget_in_force(policy).bytes, policy->room_bytes);
}

/* The same for admission, which applies a lowered budget at once. */
uint64_t budget_admission_bytes(const struct policy *policy)
{
	return MIN(policy->config.budget_bytes, policy->room_bytes);
}

/* What a job may use if it is the only one. Programs such as sort size themselves to the host. */
uint64_t budget_alone_bytes(const struct policy *policy)
{
	return budget_in_force(policy).is_given ? budget_shared_bytes(policy) : policy->room_bytes;
}

/*
 * Whether several jobs compete for the budget. Parents do not compete with the jobs they wait for.
 */
bool budget_is_shared(const struct policy *policy)
{
	if (!policy->config.has_dependents)
		return policy->totals.active > 1;

	return !dependents_find_sole(policy) && dependents_count_competitors(policy) > 1;
}

uint64_t budget_usual_line_bytes(const struct policy *policy)
{
	if (budget_is_shared(policy))
		return MIN(budget_shared_bytes(policy) + policy->overshoot_bytes,
			   policy->room_bytes);
	if (!policy->config.has_dependents)
		return budget_alone_bytes(policy);

	return MIN(budget_alone_bytes(policy) + dependents_lent_bytes(policy), policy->room_bytes);
}

uint64_t budget_line_bytes(const struct policy *policy)
{
	return MAX(budget_usual_line_bytes(policy),
		   MIN(policy->reprieve_bytes, policy->room_bytes));
}

/*
 * The total at which BPF brakes. While a job is paused, the total is already at the line. The
 * tolerance lets an older job start a small command or exit without stopping the paused one.
 */
uint64_t budget_brake_bytes(const struct policy *policy)
{
	/*
	 * totals.paused is recounted after each step. Until then it can be too high, never too low.
	 */
	if (!policy->totals.paused)
		return budget_line_bytes(policy);

	for_each_active_job(job, policy) {
		if (job->state == JOB_PAUSED && policy->totals.active > 1)
			return budget_line_bytes(policy) + TOLERANCE_BYTES;
	}
	return budget_line_bytes(policy);
}

uint64_t budget_min_gain_bytes(const struct policy *policy)
{
	uint64_t bytes =
		MIN(budget_in_force(policy).bytes, policy->room_bytes + policy->share.peers_bytes);

	return MAX(bytes / MIN_GAIN_DIVISOR, MIB);
}

/* Whether the jobs could have wanted_bytes if other programs or runs had not taken memory. */
bool budget_is_taken_by_others(const struct policy *policy, uint64_t wanted_bytes)
{
	const struct budget budget = budget_in_force(policy);
	uint64_t ceiling_bytes = policy->ceiling_bytes;
	bool shared = budget.is_given || budget_is_shared(policy);

	if (shared && policy->room_bytes >= budget.bytes)
		return false;

	return wanted_bytes > policy->room_bytes &&
	       (peers_are_large(policy) ||
		policy->room_bytes < ceiling_bytes - ceiling_bytes / OTHERS_BLAME_DIVISOR);
}

/* Whether the host needs memory back at once. */
bool budget_is_urgent(const struct policy *policy)
{
	return budget_used_bytes(policy) > policy->room_bytes + policy->config.reserve_bytes / 2;
}

void budget_grant(struct policy *policy)
{
	const struct action grant = { .kind = ACTION_GRANT,
				      .line_bytes = budget_brake_bytes(policy),
				      .followers_line_bytes = policy->followers_line_bytes,
				      .unit_bytes = crowd_unit_bytes(policy) };

	if (grant.line_bytes == policy->granted.line_bytes &&
	    grant.followers_line_bytes == policy->granted.followers_line_bytes &&
	    grant.unit_bytes == policy->granted.unit_bytes)
		return;

	policy->granted = grant;
	policy_emit(policy, grant);
}
