/* Paused jobs: who resumes, who stops a younger one for room (wound-wait), and who gives way. */
#include "runner/policy/state.h"

/* The least that the oldest job waits for other programs to give memory back. */
#define PATIENCE_MIN_NS (2 * SECOND_NS)

void pause_begin(struct policy *policy, struct job *job, struct action why)
{
	if (policy->config.never_pause) {
		stop_begin(policy, job, why);
		return;
	}

	job->state = JOB_PAUSED;
	policy->totals.paused++;
	job->now.paused_ns = policy->now_ns;
	job->now.braked = false;

	why.kind = ACTION_PAUSE;
	why.job = job->id;
	policy_emit(policy, why);
}

static void pause_end(struct policy *policy, struct job *job)
{
	uint64_t waited_ns = policy->now_ns - job->now.paused_ns;

	job->state = JOB_RUNNING;
	job->now.waited_ns += waited_ns;
	if (job->now.leftovers_ns)
		job->now.leftovers_ns += waited_ns;
	job->now.braked = false;
	job->now.fit_bytes = job->now.usage_bytes;

	/* It was paused because it wants more, so younger jobs may not have all that is free. */
	job->now.promised_bytes = job->now.usage_bytes + budget_useful_bytes(policy);
	policy_emit(policy, (struct action){ .kind = ACTION_RESUME,
					     .reason = REASON_BUDGET,
					     .job = job->id,
					     .usage_bytes = budget_used_bytes(policy),
					     .limit_bytes = budget_line_bytes(policy),
					     .paused_ns = waited_ns });
}

/*
 * Waiting for other programs keeps the work, but they may be waiting for us. So the oldest job
 * waits about as long as a restart would cost it, by a factor that differs between runners.
 */
static uint64_t pause_patience_ns(const struct policy *policy, const struct job *job)
{
	uint64_t base_ns = MAX(job_running_ns(policy, job), PATIENCE_MIN_NS);
	uint64_t dice =
		((policy->config.seed + job->attempts) * UINT64_C(0x9e3779b97f4a7c15)) >> 56;

	base_ns = MIN(base_ns, policy->config.max_wait_ns / 2);
	return base_ns + base_ns / 256 * dice;
}

static void pause_check_wait(struct policy *policy, struct job *job, struct action why)
{
	uint64_t waited_ns = policy->now_ns - job->now.paused_ns;

	if (job != job_oldest_live(policy)) {
		why.reason = REASON_MAX_WAIT;
		if (waited_ns >= policy->config.max_wait_ns)
			stop_begin(policy, job, why);
	} else if (policy->totals.active == 1 && waited_ns >= pause_patience_ns(policy, job) &&
		   why.reason == REASON_OTHERS && stop_confirm(policy, NULL)) {
		stop_begin(policy, job, why);
	}
}

void pause_review(struct policy *policy)
{
	uint64_t used_bytes = budget_used_bytes(policy);
	uint64_t line_bytes = budget_line_bytes(policy);
	uint64_t useful_bytes = budget_useful_bytes(policy);
	/*
	 * With less room than this, a job would only be braked again. Alone, it needs to find out.
	 */
	uint64_t step_bytes = policy->totals.active > 1 ? useful_bytes / 4 : 0;
	uint64_t claimed_bytes = used_bytes; /* and what older jobs are about to take */
	bool squeezed = budget_is_squeezed(policy, used_bytes + step_bytes);
	struct action why = { .reason = squeezed ? REASON_OTHERS : REASON_ROOM,
			      .usage_bytes = used_bytes,
			      .limit_bytes = line_bytes };
	bool first = true;

	for_each_active_job(job, policy) {
		if (job->state == JOB_PAUSED && first && claimed_bytes + step_bytes <= line_bytes)
			pause_end(policy, job);

		if (job->state == JOB_RUNNING)
			claimed_bytes +=
				saturating_sub(job->now.promised_bytes, job->now.usage_bytes);
		if (job->state != JOB_PAUSED)
			continue;

		first = false;
		why.needy_job = job->id;
		if (used_bytes + step_bytes > line_bytes && !stop_is_pending(policy))
			victim_make_room(policy, job, used_bytes + useful_bytes - line_bytes, why);
		pause_check_wait(policy, job, why);
	}
}

static void pause_tell_running(struct policy *policy, enum action_kind kind)
{
	for_each_active_job(job, policy) {
		if (job->state == JOB_RUNNING)
			policy_emit(policy, (struct action){ .kind = kind,
							     .reason = REASON_SUSPEND,
							     .job = job->id });
	}
}

/* The runner is about to be suspended, and then nothing would follow SIGTERM up. */
void pause_suspend(struct policy *policy)
{
	if (policy->suspended)
		return;

	policy->suspended = true;
	policy->suspended_ns = policy->now_ns;
	pause_tell_running(policy, ACTION_PAUSE);
	for_each_active_job(job, policy) {
		if (job->state == JOB_STOPPING)
			stop_kill(policy, job, REASON_SUSPEND);
	}
}

/* Time spent suspended counts toward no deadline. */
void pause_continue(struct policy *policy)
{
	uint64_t away_ns = policy->now_ns - policy->suspended_ns;

	if (!policy->suspended)
		return;

	policy->suspended = false;
	policy->progress_ns += away_ns;
	pause_tell_running(policy, ACTION_RESUME);
	for_each_active_job(job, policy) {
		job->now.waited_ns += away_ns;
		if (job->state == JOB_PAUSED)
			job->now.paused_ns += away_ns;
		if (job_is_stopping(job))
			job->now.escalation.deadline_ns += away_ns;
		if (job->now.leftovers_ns)
			job->now.leftovers_ns += away_ns;
	}
}
