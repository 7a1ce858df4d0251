/* Decides which queued jobs start, and gives the reason for a hold when none can. */
#include "engine/policy/state.h"

/* Each decision looks at every job that is being passed, so their number is limited. */
#define MAX_DEFERRED_JOBS 64

/* How many younger jobs, for each slot, may start before a requeued job that does not fit. */
#define PASSES_PER_SLOT 64

/* A job that is still growing will soon take its estimated need, so that counts as used. */
uint64_t admission_committed_bytes(const struct policy *policy, const struct estimate *estimate)
{
	uint64_t total_bytes = 0;

	for_each_active_job(job, policy)
		total_bytes += MAX(MAX(projection_job_bytes(policy, job),
				       job_is_ordinary(job) ? job->attempt.promised_bytes : 0),
				   estimate_need_bytes(estimate, job));

	return total_bytes;
}

void admission_note_pressure(struct policy *policy, const struct observation *poll)
{
	bool had_escaped = policy->gate.escaped;

	policy->started_this_poll = false;
	policy->pressure = saturating_sub(poll->pressure, poll->own_pressure);
	pressure_update(&policy->gate,
			&(struct pressure_reading){ .time_ns = policy->now_ns,
						    .pressure = policy->pressure,
						    .threshold = policy->config.pressure,
						    .grace_ns = policy->config.pressure_grace_ns,
						    .idle = !dependents_count_ordinary(policy) });
	if (policy->gate.escaped && !had_escaped)
		policy_emit(policy,
			    (struct action){ .kind = ACTION_ESCAPE, .pressure = policy->pressure });
}

/* Returns the hold that the active jobs impose on every queued job, if any. */
static struct action admission_check_running(const struct policy *policy, bool polled)
{
	struct action hold = { .limit_bytes = budget_admission_bytes(policy) };

	for_each_active_job(job, policy) {
		if (job->state == JOB_SURVIVOR)
			return (struct action){ .reason = REASON_SURVIVOR, .job = job->id };
		if (job_runs_alone(job) && !job_is_unscheduled(job))
			return (struct action){ .reason = REASON_ALONE, .job = job->id };
		if ((job->state != JOB_RUNNING && !job_gives_way(job)) || job_awaits_look(job))
			hold.reason = REASON_BUDGET;
		hold.usage_bytes += projection_job_bytes(policy, job);
	}

	/* A hold for the projection lasts until the next poll, so that it does not flap. */
	if (hold.usage_bytes > hold.limit_bytes || (policy->hold == REASON_PROJECTION && !polled))
		hold.reason = hold.reason ?: REASON_PROJECTION;
	return hold;
}

/* Swap and huge pages have their own budgets, because free memory cannot replace them. */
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
		swap.usage_bytes += MAX(other->reserved_swap_bytes, other->attempt.paged_bytes);
		hugetlb.usage_bytes += other->reserved_hugetlb_bytes;
	}

	if (swap.usage_bytes > swap.limit_bytes)
		return swap;

	return hugetlb.usage_bytes > hugetlb.limit_bytes ? hugetlb : (struct action){ 0 };
}

/* A run that has its share starts nothing more. One that its own budget holds waits for nobody. */
static bool admission_waits_for_peers(const struct policy *policy, bool is_first,
				      uint64_t committed_bytes, uint64_t total_bytes)
{
	total_bytes = MAX(total_bytes, committed_bytes + MIB);
	if (is_first)
		return !peers_allow_first(policy, total_bytes);

	return policy->share.runs &&
	       (!policy->config.budget_given || total_bytes <= policy->config.budget_bytes) &&
	       (committed_bytes >= policy->share.bytes || !peers_allow(policy, total_bytes));
}

/* Returns the hold that keeps this job from starting. Its reason is REASON_NONE if it may. */
static struct action admission_check_job(const struct policy *policy, const struct job *job)
{
	bool is_first = !dependents_count_ordinary(policy);
	struct estimate estimate = estimate_make(policy);
	uint64_t committed_bytes = admission_committed_bytes(policy, &estimate);
	struct action hold = { .job = job->id,
			       .usage_bytes = committed_bytes + estimate_need_bytes(&estimate, job),
			       .limit_bytes = budget_admission_bytes(policy) };

	if (policy->config.start_free_bytes)
		hold.limit_bytes =
			MIN(hold.limit_bytes,
			    saturating_sub(policy->room_bytes + policy->config.reserve_bytes +
						   estimate_need_bytes(&estimate, job),
					   policy->config.start_free_bytes));
	if (policy->gate.holding && (!is_first || !policy->gate.escaped))
		return (struct action){ .reason = REASON_PRESSURE, .pressure = policy->pressure };

	if (admission_waits_for_peers(policy, is_first, committed_bytes, hold.usage_bytes)) {
		hold.reason = REASON_PEERS;
		hold.limit_bytes = policy->share.bytes;
	} else if (is_first) {
		if (job->waits_for_growers && policy->totals.active)
			hold.reason = REASON_BUDGET;
		if (budget_is_taken_by_others(
			    policy, MAX(job->reservation_bytes, budget_min_gain_bytes(policy))))
			hold.reason = REASON_OTHERS;
	} else if (job_runs_alone(job)) {
		hold.reason = REASON_ALONE;
	} else if (hold.usage_bytes > hold.limit_bytes) {
		hold.reason = REASON_RESERVATION;
	} else if (job->waits_for_growers) {
		hold.reason = REASON_BUDGET;
	} else if (policy->started_this_poll && !policy->learned.has_sample &&
		   !job->cap_is_reserved &&
		   !(policy->config.has_dependents && job->expected_bytes)) {
		hold.reason = REASON_PACING;
	} else if (job->reserved_swap_bytes || job->reserved_hugetlb_bytes) {
		return admission_check_other_resources(policy, job);
	}
	return hold;
}

/* Returns the hold that would have kept a unit from starting, had the policy been asked. */
struct action admission_check_newcomer(const struct policy *policy, const struct job *job)
{
	struct action hold = admission_check_job(policy, job);
	bool has_waiters = false;

	for_each_job(other, policy)
		has_waiters |= job_is_ordinary(other) &&
			       (other->state == JOB_PAUSED || job_runs_alone(other) ||
				(other->state == JOB_QUEUED && other->is_unit && other != job));

	if (has_waiters)
		hold.reason = REASON_BUDGET;
	else if (hold.reason != REASON_RESERVATION && hold.reason != REASON_PEERS)
		hold.reason = REASON_NONE;
	return hold;
}

static void admission_set_hold(struct policy *policy, struct action hold)
{
	if (hold.reason == policy->hold)
		return;

	policy->hold = hold.reason;
	hold.kind = hold.reason ? ACTION_HOLD : ACTION_RELEASE;
	hold.queued_jobs = policy->totals.queued;
	hold.repeated = hold.reason && policy->past_holds & UINT64_C(1) << hold.reason;
	policy->past_holds |= UINT64_C(1) << hold.reason;
	policy_emit(policy, hold);
}

void admission_start(struct policy *policy, struct job *job)
{
	split_to_size(policy, job);
	policy->started_this_poll = true;
	policy->next_start_ns = policy->now_ns + policy->config.delay_ns;
	for (struct job *older = job_oldest_queued(policy); older != job; older = older->younger)
		older->passed++;

	job_activate(policy, job);
	standoff_note_progress(policy);
	policy->past_holds = policy->waiting_since_ns = 0;

	/* A second job can lower the line, and BPF must have the new line before the job starts. */
	budget_grant(policy);
	policy_emit(policy, (struct action){ .kind = ACTION_START,
					     .job = job->id,
					     .attempt = ++job->attempts,
					     .items = job->items,
					     .reserved_bytes = job->reservation_bytes,
					     .cap_bytes = job->cap_bytes,
					     .unbraked = job_is_unbraked(job) });
}

/*
 * Younger jobs may overtake a requeued one that waits, so that they fill the room meanwhile. Only a
 * few may if later jobs depend on that one.
 */
static bool admission_may_be_passed(const struct policy *policy, const struct job *job)
{
	bool may_wait_long =
		!policy->config.has_dependents && policy->totals.queued <= MAX_DEFERRED_JOBS;

	if (job->role != ROLE_ORDINARY)
		return true;

	return job->attempts && !job_runs_alone(job) && dependents_count_ordinary(policy) &&
	       job->passed < policy->config.slots * (may_wait_long ? PASSES_PER_SLOT : 1);
}

/* A unit has had its turn from the program that started it, so it waits only for memory. */
static bool admission_has_slot(const struct policy *policy, const struct job *job)
{
	uint64_t taken = policy->totals.active;

	if (job->is_unit)
		return true;

	if (policy->totals.units) {
		for_each_active_job(other, policy)
			taken -= other->is_unit;
	}
	return taken < policy_config_max_slots(&policy->config) &&
	       (job->role != ROLE_ORDINARY ||
		dependents_count_ordinary(policy) < policy->config.slots);
}

/* Starts what fits, oldest first. Returns why the first job that does not fit has to wait. */
static struct action admission_fill(struct policy *policy)
{
	struct action first = { 0 };

	for (struct job *job = job_oldest_queued(policy); job; job = job->younger) {
		struct action hold;

		if (job->state != JOB_QUEUED)
			continue;
		if (!admission_has_slot(policy, job) || policy->now_ns < policy->next_start_ns)
			break;

		hold = job->role != ROLE_ORDINARY ? dependents_admit_unrepeatable(policy, job) :
						    admission_check_job(policy, job);
		if (!hold.reason) {
			admission_set_hold(policy, first);
			admission_start(policy, job);
			if (job_runs_alone(job))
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

	if (hold.reason == REASON_PROJECTION && !dependents_count_ordinary(policy))
		hold.reason = REASON_NONE;
	if (polled && !hold.reason &&
	    projection_total_bytes(policy) <= budget_used_bytes(policy) + MIB) {
		for_each_job(job, policy)
			job->waits_for_growers = false;
	}

	if (!hold.reason)
		hold = admission_fill(policy);
	admission_set_hold(policy, hold);
}
