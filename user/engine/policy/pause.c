/*
 * Decides when a paused job resumes, stops younger jobs to get room (wound-wait), or is stopped
 * itself.
 */
#include "engine/policy/state.h"

/* The least that the oldest job waits for other programs to give memory back. */
#define MIN_WAIT_FOR_OTHERS_NS (2 * SECOND_NS)

/* A job that cannot be run again is not stopped instead, so SIGSTOP has to hold it. */
static bool pause_is_possible(const struct job *job)
{
	return !job_can_repeat(job) || !(job->attempt.unpausable || job_is_unbraked(job));
}

/* Stops younger jobs for a job that cannot wait. If that frees too little, stops the job itself. */
static void pause_stop_instead(struct policy *policy, struct job *job, struct action why)
{
	struct action for_room = why;

	if (stop_is_pending(policy))
		return;

	for_room.reason = why.reason == REASON_OTHERS ? REASON_OTHERS : REASON_ROOM;
	for_room.needy_job = job->id;
	victim_make_room(policy, job,
			 why.usage_bytes + budget_min_gain_bytes(policy) - why.limit_bytes,
			 for_room);
	if (stop_is_pending(policy))
		return;

	why.reason = why.reason == REASON_OTHERS ? REASON_OTHERS : REASON_UNPAUSABLE;
	irreversible_stop_after_look(policy, job, why);
}

void pause_begin(struct policy *policy, struct job *job, struct action why)
{
	if (!pause_is_possible(job)) {
		pause_stop_instead(policy, job, why);
		return;
	}

	job->state = JOB_PAUSED;
	policy->totals.paused++;
	job->attempt.paused_ns = policy->now_ns;
	job->attempt.braked = false;

	why.kind = ACTION_PAUSE;
	why.job = job->id;
	policy_emit(policy, why);
}

static void pause_end(struct policy *policy, struct job *job)
{
	uint64_t waited_ns = policy->now_ns - job->attempt.paused_ns;

	standoff_note_progress(policy);
	job->attempt.paging_deadline_ns = 0; /* a resume cancels it */
	job->state = JOB_RUNNING;
	job->attempt.waited_ns += waited_ns;
	if (job->attempt.leftovers_ns)
		job->attempt.leftovers_ns += waited_ns;
	job->attempt.braked = false;
	job->attempt.fit_bytes = job->attempt.usage_bytes;

	/* The job was paused because it grows, so some free memory is kept from younger jobs. */
	job->attempt.promised_bytes =
		job->attempt.usage_bytes + job->attempt.paged_bytes + budget_min_gain_bytes(policy);
	job->attempt.level_polls = 0;
	policy_emit(policy, (struct action){ .kind = ACTION_RESUME,
					     .reason = REASON_BUDGET,
					     .job = job->id,
					     .usage_bytes = budget_used_bytes(policy),
					     .limit_bytes = budget_line_bytes(policy),
					     .paused_ns = waited_ns });
}

/*
 * A paused job may turn out to have a growing thread that cannot be held. It then counts as
 * running.
 */
void pause_undo_impossible(struct policy *policy)
{
	if (!policy->totals.paused)
		return;

	for_each_active_job(job, policy) {
		if (job->state == JOB_PAUSED && !pause_is_possible(job)) {
			pause_end(policy, job);
			job->attempt.braked = true;
		}
	}
}

/*
 * How long the oldest job waits for other programs to free memory before it is stopped. Waiting
 * keeps its work, but they may be waiting for us. So it waits one to two times what a restart would
 * cost. The factor differs between runners, so that two do not both give up.
 */
static uint64_t pause_wait_for_others_ns(const struct policy *policy, const struct job *job)
{
	uint64_t base_ns = MAX(job_running_ns(policy, job), MIN_WAIT_FOR_OTHERS_NS);
	uint64_t random_byte =
		((policy->config.seed + job->attempts) * UINT64_C(0x9e3779b97f4a7c15)) >> 56;

	if (peers_will_settle(policy))
		base_ns = UINT64_MAX;
	base_ns = MIN(base_ns, policy->config.max_wait_ns / 2);
	return base_ns + base_ns / 256 * random_byte;
}

/* The job may hold a lock. One that swap can keep is not suspected of that while others work. */
static bool pause_may_block_others(const struct policy *policy, const struct job *job)
{
	if (job_is_paging(job))
		return false;
	if (!job_is_paged_out(job) && !paging_is_better(policy, job))
		return true;

	return policy->idle_since_ns &&
	       policy->now_ns - policy->idle_since_ns >= policy->config.max_wait_ns;
}

static void pause_check_wait(struct policy *policy, struct job *job, struct action why)
{
	uint64_t waited_ns = policy->now_ns - job->attempt.paused_ns;

	if (job->role != ROLE_ORDINARY || job->attempt.irreversible)
		return;

	if (job != job_oldest_live(policy)) {
		why.reason = REASON_MAX_WAIT;
		if (waited_ns >= policy->config.max_wait_ns && pause_may_block_others(policy, job))
			irreversible_stop_after_look(policy, job, why);
	} else if (!budget_is_shared(policy) &&
		   waited_ns >= pause_wait_for_others_ns(policy, job) &&
		   why.reason == REASON_OTHERS && stop_require_exact_usage(policy, NULL)) {
		irreversible_stop_after_look(policy, job, why);
	}
}

void pause_review(struct policy *policy)
{
	uint64_t used_bytes = budget_used_bytes(policy);
	uint64_t line_bytes = budget_line_bytes(policy);
	uint64_t min_gain_bytes = budget_min_gain_bytes(policy);
	/*
	 * With less room than this, a resumed job would be braked again at once. A job that runs
	 * alone resumes with any room, to find out whether it fits.
	 */
	uint64_t step_bytes = budget_is_shared(policy) ? min_gain_bytes / 4 : 0;
	uint64_t claimed_bytes = used_bytes; /* plus what older jobs are about to take */
	bool taken_by_others = budget_is_taken_by_others(policy, used_bytes + step_bytes);
	struct action why = { .reason = taken_by_others ? REASON_OTHERS : REASON_ROOM,
			      .usage_bytes = used_bytes,
			      .limit_bytes = line_bytes };
	bool first = true;

	for_each_active_job(job, policy) {
		uint64_t return_bytes = paging_return_bytes(policy, job);

		if (job->state == JOB_PAUSED && job_handles_signal(job) && !job_awaits_look(job))
			pause_end(policy, job);
		if (job_gives_way(job) || paging_must_wait(policy, job))
			continue;

		if (job->state == JOB_PAUSED && (first || job_has_way(job)) &&
		    !job_awaits_look(job) &&
		    claimed_bytes + return_bytes + step_bytes <= line_bytes)
			pause_end(policy, job);

		if (job->state == JOB_RUNNING && job_is_ordinary(job))
			claimed_bytes += saturating_sub(job->attempt.promised_bytes,
							job->attempt.usage_bytes);
		if (job->state != JOB_PAUSED)
			continue;

		first = false;
		why.needy_job = job->id;
		if (used_bytes + return_bytes + step_bytes > line_bytes &&
		    !stop_is_pending(policy) && dependents_may_make_room(policy, job) &&
		    !peers_will_yield(policy, job))
			victim_make_room(policy, job,
					 used_bytes + return_bytes + min_gain_bytes - line_bytes,
					 why);
		pause_check_wait(policy, job, why);
	}
}

static void pause_emit_for_running(struct policy *policy, enum action_kind kind)
{
	for_each_active_job(job, policy) {
		if (job->state == JOB_RUNNING)
			policy_emit(policy, (struct action){ .kind = kind,
							     .reason = REASON_SUSPEND,
							     .job = job->id });
	}
}

/*
 * Pauses all jobs for Ctrl-Z. Jobs that are being stopped get SIGKILL now, because a suspended
 * runner could not send it after the grace period.
 */
void pause_suspend(struct policy *policy)
{
	if (policy->suspended)
		return;

	policy->suspended = true;
	policy->suspended_ns = policy->now_ns;
	pause_emit_for_running(policy, ACTION_PAUSE);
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
	standoff_note_progress(policy);
	pause_emit_for_running(policy, ACTION_RESUME);
	for_each_active_job(job, policy) {
		job->attempt.waited_ns += away_ns;
		if (job->state == JOB_PAUSED)
			job->attempt.paused_ns += away_ns;
		if (job_is_stopping(job))
			job->attempt.escalation.deadline_ns += away_ns;
		if (job->attempt.leftovers_ns)
			job->attempt.leftovers_ns += away_ns;
	}
}
