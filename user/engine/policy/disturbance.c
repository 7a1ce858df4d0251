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

void disturbance_note(struct job *job, const struct observation *seen)
{
	if (seen->disturbed && !job->attempt.disturbance)
		job->attempt.disturbance = DISTURBANCE_SEEN;
}

void disturbance_check(struct policy *policy)
{
	for_each_active_job(job, policy) {
		if (job->attempt.disturbance && job_is_live(job) && !job_is_unbraked(job) &&
		    job_can_repeat(job))
			irreversible_stop_after_look(policy, job,
						     stop_at_limit(policy, job, REASON_DISTURBED,
								   budget_line_bytes(policy)));
	}
}

static void disturbance_report(struct policy *policy, struct job *job)
{
	if (job->attempt.disturbance != DISTURBANCE_SEEN)
		return;

	job->attempt.disturbance = DISTURBANCE_REPORTED;
	policy->totals.disturbed++;
	policy_emit(policy, (struct action){ .kind = ACTION_DISTURBED, .job = job->id });
}

void disturbance_report_all(struct policy *policy)
{
	for_each_active_job(job, policy) {
		if (job_is_live(job) && job->repeat == REPEAT_NEVER)
			disturbance_report(policy, job);
	}
}

/* For an attempt that has ended by itself. Returns `reason` if its result stands. */
enum reason disturbance_review_end(struct policy *policy, struct job *job,
				   const struct observation *ended, enum reason reason)
{
	disturbance_note(job, ended);
	if (!job_can_repeat(job)) {
		disturbance_report(policy, job);
		return job->attempt.irreversible && job->attempt.disturbance ? REASON_IRREVERSIBLE :
									       reason;
	}

	if (job_is_unbraked(job))
		return reason;
	if (job->attempt.disturbance)
		return REASON_DISTURBED;

	return reason == REASON_FAILED && ended->failure_is_suspect ? REASON_SUSPECT_FAILURE :
								      reason;
}
