/*
 * Lets several units share the reserve that right_of_way.c keeps for one, so that a suite in a
 * tight budget still uses its CPUs. They share it only on evidence: each is taken to need what the
 * largest so far has, and one that takes more gives way to the others.
 */
#include "engine/policy/state.h"

/* No two tasks are quite alike. */
#define SLACK_DIVISOR 16

/* If the evidence turns out wrong for all of them, the last one still has a quarter of the line. */
#define LENT_SIXTEENTHS 5

struct sharers {
	uint64_t count, busy;	/* the second includes followers that grow */
	uint64_t claimed_bytes; /* by all jobs */
	bool doubts_evidence;
};

uint64_t shared_way_need_bytes(const struct policy *policy)
{
	return policy->learned.unit_most_bytes + policy->learned.unit_most_bytes / SLACK_DIVISOR;
}

static struct sharers shared_way_survey(const struct policy *policy, uint64_t need_bytes)
{
	struct sharers found = { 0 };

	for_each_active_job(job, policy) {
		const struct attempt_state *attempt = &job->attempt;

		found.count += job_has_way(job);
		found.busy += job_has_way(job) ||
			      (job->state == JOB_RUNNING && job_is_leaf(job) &&
			       !estimate_has_levelled_off(job) && !job_gives_way(job));
		found.claimed_bytes += MAX(attempt->usage_bytes, job_has_way(job) ? need_bytes : 0);
		found.doubts_evidence |= job->role == ROLE_UNIT && job_is_leaf(job) &&
					 attempt->usage_bytes > need_bytes;
	}
	return found;
}

/* Returns whether the waiter has got the right of way too. */
bool shared_way_lend(struct policy *policy, struct job *waiter)
{
	struct job *leader = job_find_active(policy, policy->leader_id);
	uint64_t need_bytes = shared_way_need_bytes(policy);
	uint64_t line_bytes = budget_shared_bytes(policy);
	struct sharers found = shared_way_survey(policy, need_bytes);

	if (!leader || waiter->role != ROLE_UNIT || found.doubts_evidence ||
	    (found.busy >= policy->config.slots && !policy->idle_since_ns) ||
	    !peers_allow(policy, found.claimed_bytes + need_bytes) ||
	    found.count * need_bytes > line_bytes / 16 * LENT_SIXTEENTHS ||
	    found.claimed_bytes + need_bytes > line_bytes + waiter->attempt.usage_bytes)
		return false;

	way_give(policy, waiter);
	policy->leader_id = leader->id;
	leader->attempt.shares_way = waiter->attempt.shares_way = true;
	return true;
}

bool shared_way_is_borrower(const struct policy *policy, const struct job *job)
{
	return job_has_way(job) && job->attempt.shares_way && job->id != policy->leader_id;
}

/* Another job that shares the right of way, or NULL. */
struct job *shared_way_find_other(const struct policy *policy, const struct job *job)
{
	for_each_active_job(other, policy) {
		if (other != job && job_has_way(other) && other->attempt.shares_way)
			return other;
	}
	return NULL;
}

bool shared_way_is_outgrown(const struct policy *policy, const struct job *job)
{
	return job->attempt.shares_way &&
	       job->attempt.usage_bytes > shared_way_need_bytes(policy) &&
	       shared_way_find_other(policy, job);
}
