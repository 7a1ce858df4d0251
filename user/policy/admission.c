/* Which queued job starts, and if none may, why not. */
#include "policy/state.h"

/* For this many polls after a requeue, younger jobs may pass a job that does not fit. */
#define BACKFILL_POLLS 10

/* A job that is still ramping up will soon take its reservation, so that much is already spent. */
uint64_t admission_claim_bytes(const struct policy *policy, const struct job *job)
{
	uint64_t claim_bytes = MAX(job->reservation_bytes, job->now.promised_bytes);

	if (!job_is_live(job))
		return job->now.usage_bytes;

	return MAX(claim_bytes, projection_job_bytes(policy, job));
}

static uint64_t admission_committed_bytes(const struct policy *policy)
{
	uint64_t total_bytes = 0;

	for_each_active_job(job, policy)
		total_bytes += admission_claim_bytes(policy, job);

	return total_bytes;
}

/* What keeps every job from starting, whatever its size. */
static struct action admission_check_running(const struct policy *policy, bool polled)
{
	struct action hold = { .usage_bytes = projection_total_bytes(policy),
			       .limit_bytes = budget_shared_bytes(policy) };

	/* A hold for the projection lasts to the next poll, so that it cannot flap. */
	if (hold.usage_bytes > hold.limit_bytes || (policy->hold == REASON_PROJECTION && !polled))
		hold.reason = REASON_PROJECTION;

	for_each_active_job(job, policy) {
		if (job->state == JOB_SURVIVOR)
			return (struct action){ .reason = REASON_SURVIVOR, .job = job->id };
		if (job->alone)
			return (struct action){ .reason = REASON_ALONE, .job = job->id };
		if (job->state != JOB_RUNNING)
			hold.reason = REASON_BUDGET;
	}
	return hold;
}

/* Swap and huge pages are resources of their own: memory that is free cannot stand in for them. */
static struct action admission_check_other_resources(const struct policy *policy,
						     const struct job *job)
{
	struct action swap = { .reason = REASON_SWAP,
			       .job = job->id,
			       .usage_bytes = job->reserved_swap_bytes,
			       .limit_bytes = policy->config.swap_budget_bytes };
	struct action hugetlb = { .reason = REASON_HUGETLB,
				  .job = job->id,
				  .usage_bytes = job->reserved_hugetlb_bytes,
				  .limit_bytes = policy->config.hugetlb_budget_bytes };

	for_each_active_job(other, policy) {
		swap.usage_bytes += other->reserved_swap_bytes;
		hugetlb.usage_bytes += other->reserved_hugetlb_bytes;
	}

	if (swap.usage_bytes > swap.limit_bytes)
		return swap;

	return hugetlb.usage_bytes > hugetlb.limit_bytes ? hugetlb : (struct action){ 0 };
}

/* What keeps this job from starting, if it is taken to need wanted_bytes. */
static struct action admission_check_job(const struct policy *policy, const struct job *job,
					 uint64_t wanted_bytes)
{
	struct action hold = { .job = job->id,
			       .usage_bytes = admission_committed_bytes(policy) + wanted_bytes,
			       .limit_bytes = budget_shared_bytes(policy) };

	if (!policy->totals.active) {
		if (budget_is_squeezed(policy, MAX(wanted_bytes, budget_useful_bytes(policy))))
			hold.reason = REASON_OTHERS;
	} else if (job->alone) {
		hold.reason = REASON_ALONE;
	} else if (hold.usage_bytes > hold.limit_bytes) {
		hold.reason = REASON_RESERVATION;
	} else if (job->yielding) {
		hold.reason = REASON_BUDGET;
	} else {
		return admission_check_other_resources(policy, job);
	}
	return hold;
}

static void admission_announce(struct policy *policy, struct action hold)
{
	if (hold.reason == policy->hold)
		return;

	policy->hold = hold.reason;
	hold.kind = hold.reason ? ACTION_HOLD : ACTION_RELEASE;
	hold.count = policy->totals.queued;
	hold.repeated = hold.reason && policy->past_holds & UINT64_C(1) << hold.reason;
	policy->past_holds |= UINT64_C(1) << hold.reason;
	policy_emit(policy, hold);
}

static void admission_start(struct policy *policy, struct job *job)
{
	job->state = JOB_RUNNING;
	job->now = (struct attempt_state){ .started_ns = policy->now_ns };
	policy->totals.queued--;
	policy->totals.active++;
	policy->past_holds = 0;

	/* The line may come down with a second job, and must be in place before it. */
	budget_grant(policy);
	policy_emit(policy, (struct action){ .kind = ACTION_START,
					     .job = job->id,
					     .count = ++job->attempts,
					     .usage_bytes = job->reservation_bytes,
					     .limit_bytes = job->cap_bytes });
}

static bool admission_may_be_passed(const struct policy *policy, const struct job *job)
{
	return job->attempts && !job->alone && policy->totals.active &&
	       policy->now_ns - job->requeued_ns < BACKFILL_POLLS * policy->config.poll_ns;
}

/* Starts what fits, oldest first. Returns why the first job that does not fit has to wait. */
static struct action admission_fill(struct policy *policy)
{
	uint64_t share_bytes = policy->config.budget_bytes / policy->config.slots;
	struct action first = { 0 };

	for_each_job(job, policy) {
		uint64_t wanted_bytes = job->reservation_bytes;
		struct action hold;

		if (policy->totals.active >= policy->config.slots)
			break;
		if (job->state != JOB_QUEUED)
			continue;

		/* Memory has just run out, so a job of unknown size may not jump the queue for
		 * free. */
		if (first.reason && !wanted_bytes)
			wanted_bytes = share_bytes;

		hold = admission_check_job(policy, job, wanted_bytes);
		if (!hold.reason) {
			admission_announce(policy, first);
			admission_start(policy, job);
			if (job->alone)
				break;
			continue;
		}

		if (!first.reason)
			first = hold;
		if (!admission_may_be_passed(policy, job))
			break;
	}
	return first;
}

void admission_run(struct policy *policy, bool polled)
{
	struct action hold = admission_check_running(policy, polled);

	if (polled && !hold.reason &&
	    projection_total_bytes(policy) <= budget_used_bytes(policy) + MIB) {
		for_each_job(job, policy)
			job->yielding = false;
	}

	if (!policy->totals.active)
		hold.reason = REASON_NONE;
	if (!hold.reason)
		hold = admission_fill(policy);
	admission_announce(policy, hold);
}
