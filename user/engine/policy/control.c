/* What `highwater control` asks for. Only a cancel costs work that is already running. */
#include "engine/policy/state.h"

void control_set_slots(struct policy *policy, uint64_t slots)
{
	if (!slots)
		return;

	policy->config.max_slots = policy_config_max_slots(&policy->config);
	policy->config.slots = MIN(slots, policy->config.max_slots);
	policy_emit(policy,
		    (struct action){ .kind = ACTION_SET_SLOTS, .slots = policy->config.slots });
}

/*
 * A higher budget applies at once. A lower one at first only limits admission: the line follows
 * when the attempts that are running now have ended, so that none of them is stopped for it.
 */
void control_set_budget(struct policy *policy, uint64_t budget_bytes)
{
	if (!budget_bytes)
		return;

	policy->old_budget = budget_in_force(policy);
	policy->config.budget_bytes = budget_bytes;
	policy->config.budget_given = true;
	policy->config.budget_part = 0;
	for_each_active_job(job, policy)
		job->attempt.keeps_old_budget = true;
	policy_emit(policy,
		    (struct action){ .kind = ACTION_SET_BUDGET, .limit_bytes = budget_bytes });
}

void control_advance(struct policy *policy)
{
	if (!policy->old_budget.bytes)
		return;

	for_each_active_job(job, policy) {
		if (job->attempt.keeps_old_budget)
			return;
	}
	policy->old_budget.bytes = 0;
}

void control_drain(struct policy *policy)
{
	if (policy->phase != PHASE_OPEN)
		return;

	halt_drain(policy);
	policy_emit(policy, (struct action){ .kind = ACTION_DRAIN });
}

/* With REASON_INTERRUPT this withdraws a job, which then counts as never submitted. */
void control_cancel(struct policy *policy, uint64_t id, enum reason reason)
{
	struct job *job = job_find(policy, id);

	if (!job)
		return;

	job->withdrawn |= reason == REASON_INTERRUPT;
	if (job->state == JOB_QUEUED) {
		outcome_finish(policy, job,
			       (struct action){ .reason = reason,
						.job = id,
						.attempt = job->attempts,
						.items = job->items });
	} else if (job_is_live(job)) {
		stop_begin(policy, job, (struct action){ .reason = reason });
	} else {
		/* It is being stopped already, and now must not run again. */
		job->attempt.stop.reason = reason;
		job->attempt.stop.after_stop = AFTER_STOP_FINISH;
	}
}
