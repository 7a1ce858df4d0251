/*
 * --halt, as in GNU parallel. It is decided here so that no job starts after the one that calls for
 * it.
 */
#include "runner/policy/state.h"

void halt_check(struct policy *policy, const struct action *finish)
{
	const struct policy_config *config = &policy->config;
	bool succeeded = finish->reason == REASON_DONE;

	if (policy->draining || policy->ending || !config->halt_count ||
	    !(succeeded ? config->halt_on_success : config->halt_on_failure) ||
	    ++policy->halt_tally < config->halt_count)
		return;

	policy_emit(policy, (struct action){ .kind = ACTION_HALT,
					     .reason = finish->reason,
					     .job = finish->job,
					     .status = finish->status,
					     .ended_jobs = policy->halt_tally });
	if (config->halt_now) {
		stop_everything(policy);
		return;
	}

	/* A requeued job had started, so it is seen through. */
	policy->draining = true;
	for (struct job *next = policy->oldest, *job; (job = next);) {
		next = job->younger;
		if (job->state == JOB_QUEUED && !job->attempts && !job->was_split)
			job_remove(policy, job);
	}
}
