/*
 * A job's result must not depend on whether it was paused. So an attempt that could see the brake
 * is run again and never published, and so is one that has failed where the brake may be the cause.
 * Neither counts toward --max-stops or --retries. A job that cannot be run again is only
 * reported, but an irreversible one fails.
 */
#include "engine/policy/state.h"

enum after_stop disturbance_count(struct policy *policy, struct job *job, enum reason reason)
{
	policy->totals.disturbed += reason == REASON_DISTURBED;
	job->disturbances++;
	return job_is_unbraked(job) ? AFTER_STOP_REQUEUE_ALONE : AFTER_STOP_REQUEUE_UNCOUNTED;
}

/* This comes before the other checks: a disturbed shell may have started its next command too
 * early. */
void disturbance_check(struct policy *policy)
{
	for_each_active_job(job, policy) {
		if (job->now.disturbed && job_is_live(job) && !job_is_unbraked(job) &&
		    job_can_repeat(policy, job))
			irreversible_stop_after_look(policy, job,
						     stop_at_limit(policy, job, REASON_DISTURBED,
								   budget_line_bytes(policy)));
	}
}

static void disturbance_report(struct policy *policy, struct job *job)
{
	if (!job->now.disturbed || job->now.disturbance_reported)
		return;

	job->now.disturbance_reported = true;
	policy->totals.disturbed++;
	policy_emit(policy, (struct action){ .kind = ACTION_DISTURBED, .job = job->id });
}

/* This comes after the other checks, because it does not matter for a job that is being stopped. */
void disturbance_report_all(struct policy *policy)
{
	if (!policy->config.is_exec && !policy->config.is_build)
		return;

	for_each_active_job(job, policy) {
		if (job_is_live(job) && !job_can_repeat(policy, job))
			disturbance_report(policy, job);
	}
}

/* For an attempt that has ended by itself. Returns `reason` if its result stands. */
enum reason disturbance_review_end(struct policy *policy, struct job *job,
				   const struct observation *ended, enum reason reason)
{
	job->now.disturbed |= ended->disturbed;
	if (!job_can_repeat(policy, job)) {
		disturbance_report(policy, job);
		return job->now.irreversible && job->now.disturbed ? REASON_IRREVERSIBLE : reason;
	}

	if (job_is_unbraked(job))
		return reason;
	if (job->now.disturbed)
		return REASON_DISTURBED;

	return reason == REASON_FAILED && ended->exposed ? REASON_FAILED_WHILE_EXPOSED : reason;
}
