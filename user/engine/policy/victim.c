/* Chooses which jobs to stop or page out: the fewest that free enough memory, youngest first. */
#include "engine/policy/state.h"

/* A job that is paged out would lose all its work for little. */
bool victim_is_eligible(const struct policy *policy, const struct job *job)
{
	return job_is_live(job) && job_can_repeat(job) &&
	       (!job->attempt.paged_bytes ||
		job->attempt.usage_bytes >= budget_min_gain_bytes(policy));
}

/*
 * Marks jobs younger than `needy` until the marked ones hold need_bytes, and returns what they
 * hold. `capped` selects either the jobs with a reserved cap or those without.
 */
static uint64_t victim_mark(struct policy *policy, const struct job *needy, bool capped,
			    uint64_t marked_bytes, uint64_t need_bytes)
{
	for_each_job_youngest_first(job, policy) {
		if (job == needy || marked_bytes >= need_bytes)
			break;
		if (!victim_is_eligible(policy, job) || job->cap_is_reserved != capped)
			continue;

		job->attempt.victim = true;
		marked_bytes += job->attempt.usage_bytes;
	}
	return marked_bytes;
}

/* Unmarks jobs that need not be stopped, because the last one marked frees more than enough. */
static void victim_unmark_surplus(struct policy *policy, uint64_t surplus_bytes)
{
	for_each_active_job(job, policy) {
		if (job->attempt.victim && job->attempt.usage_bytes <= surplus_bytes) {
			job->attempt.victim = false;
			surplus_bytes -= job->attempt.usage_bytes;
		}
	}
}

static uint64_t victim_cost_ns(const struct policy *policy, const struct job *job)
{
	return paging_is_better(policy, job) ? paging_job_cost_ns(policy, job) :
					       job_running_ns(policy, job);
}

/* Swap is too slow for a host that is running out of its reserve. */
void victim_evict(struct policy *policy, struct job *job, struct action why)
{
	if (paging_is_better(policy, job) && !budget_is_urgent(policy))
		paging_begin(policy, job, why);
	else
		irreversible_stop_after_look(policy, job, why);
}

/*
 * A running job may end, and free the room at no cost. So the stops are put off until the paused
 * jobs have together waited for a part of the time that the longest victim has run. The needy job's
 * earlier pauses count too, or it would wait anew for each victim.
 */
static bool victim_is_worth_waiting(const struct policy *policy, const struct job *needy)
{
	double lost_ns = 0, waited_ns = (double)needy->attempt.waited_ns;
	bool any_runs = false;

	if (needy->state != JOB_PAUSED ||
	    needy->attempt.waited_ns + policy->now_ns - needy->attempt.paused_ns >=
		    policy->config.max_wait_ns / 2)
		return false;

	for_each_active_job(job, policy) {
		any_runs |= job->state == JOB_RUNNING && !job_is_unscheduled(job);
		if (job->attempt.victim)
			lost_ns = MAX(lost_ns, (double)victim_cost_ns(policy, job));
		else if (job->state == JOB_PAUSED)
			waited_ns += (double)(policy->now_ns - job->attempt.paused_ns);
	}
	return any_runs && lost_ns >= (double)PATIENCE_FROM_NS && waited_ns < lost_ns * PATIENCE;
}

/*
 * Stops jobs younger than `needy` to free need_bytes. If they hold less than that, they are stopped
 * only if `needy` is the oldest job, which must make progress. Jobs with a reserved cap were
 * promised their memory, so they are chosen last.
 */
void victim_make_room(struct policy *policy, const struct job *needy, uint64_t need_bytes,
		      struct action why)
{
	uint64_t marked_bytes = victim_mark(policy, needy, false, 0, need_bytes);
	bool worthwhile = needy == job_oldest_live(policy) || !job_can_repeat(needy);

	marked_bytes = victim_mark(policy, needy, true, marked_bytes, need_bytes);
	if (marked_bytes >= need_bytes) {
		victim_unmark_surplus(policy, marked_bytes - need_bytes);
		worthwhile = true;
	}

	/* When other programs take the memory, the host needs it back now. */
	if ((why.reason != REASON_OTHERS || peers_will_settle(policy)) &&
	    victim_is_worth_waiting(policy, needy))
		worthwhile = false;

	for_each_job_youngest_first(job, policy) {
		if (job->attempt.victim && worthwhile && stop_require_exact_usage(policy, NULL))
			victim_evict(policy, job, why);
		job->attempt.victim = false;
	}
}
