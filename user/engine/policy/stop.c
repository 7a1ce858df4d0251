/* Stops an attempt: SIGTERM, then SIGKILL, then a report if it survives. Nothing here blocks. */

#include "engine/policy/state.h"

/*
 * Returns whether the usage of `job`, or of all jobs if NULL, has just been measured exactly. If
 * not, requests that measurement. Callers check this so that no job is stopped on an estimate.
 */
bool stop_require_exact_usage(struct policy *policy, const struct job *job)
{
	bool exact = policy->round_over;

	for_each_active_job(other, policy) {
		if (!job || other == job)
			exact &= other->attempt.exact;
	}

	if (!exact && !policy->measure_pending) {
		policy->measure_pending = true;
		policy_emit(policy,
			    (struct action){ .kind = ACTION_MEASURE, .job = job ? job->id : 0 });
	}
	return exact;
}

/* The cap for another attempt under --grow, or 0 if it cannot be raised. */
static uint64_t stop_grown_cap_bytes(const struct policy *policy, const struct job *job)
{
	const struct policy_config *config = &policy->config;
	uint64_t most_bytes = MIN(config->budget_given ? config->budget_bytes : UINT64_MAX,
				  policy->ceiling_bytes);
	double bytes = (double)job->cap_bytes * (double)config->grow_percent / 100;
	uint64_t grown_bytes = bytes < (double)most_bytes ? (uint64_t)bytes : most_bytes;

	return grown_bytes > job->cap_bytes ? grown_bytes : 0;
}

/* Decides what happens to the job after this stop, and counts the stop if the job caused it. */
static enum after_stop stop_decide_outcome(struct policy *policy, struct job *job,
					   struct action *why)
{
	enum reason reason = why->reason;

	if (reason == REASON_INTERRUPT || reason == REASON_LEFTOVERS || reason == REASON_TIMEOUT ||
	    reason == REASON_CANCELLED)
		return AFTER_STOP_FINISH;

	policy->totals.rewinds += job->attempt.is_rewound;

	/* A new unit that is sent to the queue has lost next to nothing. */
	if (reason == REASON_RESERVATION)
		return AFTER_STOP_REQUEUE_UNCOUNTED;

	policy->totals.stops++;
	if (job->attempt.irreversible || (job->is_unit && !job->attempt.is_rewound))
		return AFTER_STOP_FINISH;
	if (reason == REASON_DISTURBED)
		return disturbance_count(policy, job, reason);
	if (split_is_needed(policy, job, reason))
		return AFTER_STOP_SPLIT;
	if (reason == REASON_TOO_BIG || reason == REASON_NO_ROOM || !job_can_repeat(job))
		return AFTER_STOP_FINISH;
	if (reason == REASON_OTHERS || reason == REASON_PEERS)
		return AFTER_STOP_REQUEUE_UNCOUNTED;
	if (reason == REASON_CAP) {
		why->grown_bytes = stop_grown_cap_bytes(policy, job);
		return why->grown_bytes ? AFTER_STOP_REQUEUE_GROWN : AFTER_STOP_FINISH;
	}

	/* The job was already running alone, so another attempt would end the same way. */
	if (job->stops >= policy->config.max_stops &&
	    (reason == REASON_KILL_LINE || reason == REASON_OOM || reason == REASON_DAEMON))
		return AFTER_STOP_FINISH;

	return ++job->stops >= policy->config.max_stops ? AFTER_STOP_REQUEUE_ALONE :
							  AFTER_STOP_REQUEUE;
}

/* `why` holds the reason and the figures for the message. */
void stop_begin(struct policy *policy, struct job *job, struct action why)
{
	why.kind = ACTION_STOP;
	why.job = job->id;
	why.after_stop = stop_decide_outcome(policy, job, &why);
	why.shmem_bytes = job->attempt.shmem_bytes;
	why.own_bytes = job->attempt.usage_bytes;
	why.is_unit = job->is_unit;
	why.is_root = job->role == ROLE_ROOT;
	why.page_out_ns = paging_job_cost_ns(policy, job);
	why.stops = job->stops;
	why.items = job->items;
	why.irreversible = job->attempt.irreversible;
	why.kill_bytes = job->attempt.usage_bytes + HANDLER_BYTES;
	why.duration_ns = job_running_ns(policy, job);

	job->state = JOB_STOPPING;
	job->attempt.stop = why;
	job->attempt.look_deadline_ns = job->attempt.paging_deadline_ns = 0;
	job->attempt.braked = false;
	way_stop_yielding(job);
	job->attempt.escalation =
		escalation_begin(policy->now_ns, policy->config.grace_ns, why.kill_bytes);
	policy_emit(policy, why);
}

/* The `why` for a job that has itself reached a limit. */
struct action stop_at_limit(const struct policy *policy, const struct job *job, enum reason reason,
			    uint64_t limit_bytes)
{
	return (struct action){ .reason = reason,
				.usage_bytes =
					job->attempt.usage_bytes +
					(reason == REASON_CAP ? job->attempt.paged_bytes : 0),
				.limit_bytes = limit_bytes,
				.ceiling_bytes = policy->ceiling_bytes };
}

void stop_kill(struct policy *policy, struct job *job, enum reason reason)
{
	policy_emit(policy, (struct action){ .kind = ACTION_KILL,
					     .reason = reason,
					     .job = job->id,
					     .usage_bytes = job->attempt.usage_bytes,
					     .grace_ns = policy->config.grace_ns });
	job->state = JOB_KILLED;
	escalation_note_kill(&job->attempt.escalation, policy->now_ns, job->attempt.usage_bytes);
}

/*
 * BPF or the kernel has killed one process, so the attempt has failed whatever its shell returns.
 */
void stop_note_killed(struct policy *policy, struct job *job, const struct observation *killed)
{
	bool oom = killed->cause == CAUSE_OOM_VICTIM || killed->cause == CAUSE_CGROUP_EVENT;
	uint64_t rss_bytes = killed->usage_bytes;
	uint64_t limit_bytes = policy->config.margin_bytes;
	enum reason reason;

	if (job->state == JOB_STOPPING)
		stop_kill(policy, job, REASON_KILL_LINE);
	if (!job_is_live(job))
		return;

	/* One process's RSS counts no page twice, so it can be trusted like a measurement. */
	job->attempt.usage_bytes = MAX(job->attempt.usage_bytes, rss_bytes);
	job->attempt.peak_bytes = MAX(job->attempt.peak_bytes, rss_bytes);
	reason = ladder_limit_passed(policy, job, rss_bytes, &limit_bytes);
	if (!reason && budget_is_taken_by_others(policy, budget_used_bytes(policy))) {
		reason = REASON_OTHERS;
		limit_bytes = budget_line_bytes(policy);
	}

	reason = reason ?: oom ? REASON_OOM : REASON_KILL_LINE;
	stop_begin(policy, job, stop_at_limit(policy, job, reason, limit_bytes));
	stop_kill(policy, job, REASON_NONE);
}

/* Ends the run: nothing more starts, and nothing is requeued. */
void stop_everything(struct policy *policy)
{
	struct job *next = policy->oldest;

	while (next) {
		struct job *job = next;

		next = job->younger;
		if (job->state == JOB_QUEUED)
			job_remove(policy, job);
		else if (job_is_live(job))
			stop_begin(policy, job, (struct action){ .reason = REASON_INTERRUPT });
		else if (job->state == JOB_STOPPING && policy->phase == PHASE_ENDING)
			stop_kill(policy, job, REASON_INTERRUPT);
	}
	policy->phase = PHASE_ENDING;
	policy->suspended = false;
}

static void stop_mark_survivor(struct policy *policy, struct job *job)
{
	job->state = JOB_SURVIVOR;
	policy_emit(policy, (struct action){ .kind = ACTION_SURVIVOR,
					     .job = job->id,
					     .usage_bytes = job->attempt.usage_bytes });
}

static void stop_check_time_limits(struct policy *policy, struct job *job)
{
	if (policy->config.timeout_ns && job_running_ns(policy, job) >= policy->config.timeout_ns)
		stop_begin(policy, job, (struct action){ .reason = REASON_TIMEOUT });
	else if (job->attempt.leftovers_ns &&
		 policy->now_ns >=
			 job->attempt.leftovers_ns +
				 (job->role == ROLE_ROOT ? units_extra_grace_ns(policy) : 0))
		stop_begin(policy, job, (struct action){ .reason = REASON_LEFTOVERS });
}

static void stop_escalate(struct policy *policy, struct job *job)
{
	switch (escalation_next(&job->attempt.escalation, policy->now_ns,
				job->attempt.usage_bytes)) {
	case ESCALATION_KILL_AFTER_GRACE:
		stop_kill(policy, job, REASON_GRACE);
		break;
	case ESCALATION_KILL_FOR_GROWTH:
		stop_kill(policy, job, REASON_KILL_LINE);
		break;
	case ESCALATION_SURVIVED:
		stop_mark_survivor(policy, job);
		break;
	case ESCALATION_WAIT:
		break;
	}

	/* A brake that came on just as the stop began would keep the job from handling SIGTERM. */
	if (job->state == JOB_STOPPING && job->attempt.braked) {
		job->attempt.braked = false;
		policy_emit(policy, (struct action){ .kind = ACTION_RESUME, .job = job->id });
	}
}

void stop_advance(struct policy *policy)
{
	for_each_active_job(job, policy) {
		if (job_awaits_look(job))
			irreversible_check_look(policy, job);
		else if (job_is_paging(job))
			paging_check_deadline(policy, job);
		else if (job->state == JOB_RUNNING)
			stop_check_time_limits(policy, job);
		else if (job_is_stopping(job))
			stop_escalate(policy, job);
	}
}

/*
 * While a job is being stopped or paged out its memory is about to be freed, so no new victim is
 * chosen.
 */
bool stop_is_pending(const struct policy *policy)
{
	for_each_active_job(job, policy) {
		if (job_is_stopping(job) || job_awaits_look(job) || job_is_paging(job))
			return true;
	}
	return false;
}
