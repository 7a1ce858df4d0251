/*
 * --halt, as in GNU parallel. The policy decides this, so that no job can start between the end of
 * the job that meets the condition and the halt.
 */
#include "engine/policy/state.h"

void halt_check(struct policy *policy, const struct action *finish)
{
	const struct policy_config *config = &policy->config;
	bool succeeded = finish->reason == REASON_DONE;

	if (policy->phase != PHASE_OPEN || !config->halt_count ||
	    !(succeeded ? config->halt_on_success : config->halt_on_failure) ||
	    ++policy->halt_matches < config->halt_count)
		return;

	policy_emit(policy, (struct action){ .kind = ACTION_HALT,
					     .reason = finish->reason,
					     .job = finish->job,
					     .status = finish->status,
					     .ended_jobs = policy->halt_matches });
	if (config->halt_now)
		stop_everything(policy);
	else
		halt_drain(policy);
}

/* Jobs that have never started are dropped. Requeued and split jobs still run. */
void halt_drain(struct policy *policy)
{
	policy->phase = PHASE_DRAINING;
	for (struct job *next = policy->oldest, *job; (job = next);) {
		next = job->younger;
		if (job->state == JOB_QUEUED && !job->attempts && !job->was_split)
			job_remove(policy, job);
	}
}
