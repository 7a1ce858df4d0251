/* The lines that apply at this moment, given what other programs have left. */
#include "runner/policy/state.h"

/* Available memory drifts. Other programs are blamed once they have taken this part of it. */
#define SQUEEZE_DIVISOR 10

/* A stop should buy at least this part of the budget, or the next would follow at once. */
#define USEFUL_DIVISOR 40

#define TOLERANCE_BYTES (3 * MIB)

uint64_t budget_used_bytes(const struct policy *policy)
{
	uint64_t total_bytes = 0;

	for_each_active_job(job, policy)
		total_bytes += job->now.usage_bytes;

	return total_bytes;
}

void budget_follow(struct policy *policy, uint64_t available_bytes)
{
	uint64_t room_bytes = saturating_sub(budget_used_bytes(policy) + available_bytes,
					     policy->config.reserve_bytes);

	/* Whole MiB, so that noise does not move the line at every poll. */
	policy->room_bytes = room_bytes / MIB * MIB;

	/* Just after a job has freed memory, that can show as its usage and as available too. */
	if (policy->totals.active)
		room_bytes = MIN(room_bytes, policy->ceiling_bytes + policy->ceiling_bytes / 200);
	policy->ceiling_bytes = MAX(policy->ceiling_bytes, room_bytes / MIB * MIB);
}

/* What several jobs may use together. */
uint64_t budget_shared_bytes(const struct policy *policy)
{
	return MIN(policy->config.budget_bytes, policy->room_bytes);
}

/* What a job may use if it is the only one. Programs such as sort size themselves to the host. */
uint64_t budget_alone_bytes(const struct policy *policy)
{
	return policy->config.budget_given ? budget_shared_bytes(policy) : policy->room_bytes;
}

uint64_t budget_line_bytes(const struct policy *policy)
{
	return policy->totals.active > 1 ? budget_shared_bytes(policy) : budget_alone_bytes(policy);
}

/*
 * Where growth is braked. A paused job has taken the total to the line, and an older one that only
 * starts a small command, or exits, should not have to stop it for that.
 */
uint64_t budget_brake_bytes(const struct policy *policy)
{
	/* Within a step this count only rises, so it may be too high but never too low. */
	if (!policy->totals.paused)
		return budget_line_bytes(policy);

	for_each_active_job(job, policy) {
		if (job->state == JOB_PAUSED && policy->totals.active > 1)
			return budget_line_bytes(policy) + TOLERANCE_BYTES;
	}
	return budget_line_bytes(policy);
}

uint64_t budget_useful_bytes(const struct policy *policy)
{
	return MAX(budget_shared_bytes(policy) / USEFUL_DIVISOR, MIB);
}

/* Whether it is only other programs' memory that keeps the jobs from having this much. */
bool budget_is_squeezed(const struct policy *policy, uint64_t wanted_bytes)
{
	const struct policy_config *config = &policy->config;
	uint64_t ceiling_bytes = policy->ceiling_bytes;
	bool shared = config->budget_given || policy->totals.active > 1;

	if (shared && policy->room_bytes >= config->budget_bytes)
		return false;

	return wanted_bytes > policy->room_bytes &&
	       policy->room_bytes < ceiling_bytes - ceiling_bytes / SQUEEZE_DIVISOR;
}

void budget_grant(struct policy *policy)
{
	uint64_t line_bytes = budget_brake_bytes(policy);

	if (line_bytes == policy->granted_bytes)
		return;

	policy->granted_bytes = line_bytes;
	policy_emit(policy, (struct action){ .kind = ACTION_GRANT, .line_bytes = line_bytes });
}
