/*
 * The rules for jobs that wait for each other, as in a build. Jobs are ordered by who must yield to
 * whom: the root, the extra jobs and pinned units, the ordinary ones. A job's workers follow it.
 */
#include "engine/policy/state.h"

/* Steps that read pipes may wait for each other, so this many may run whatever -j is. */
#define LEAST_UNREPEATABLE_SLOTS 8

/* Returns the job that a new one goes behind, and counts a worker toward its link. */
struct job *dependents_find_predecessor(struct policy *policy, struct job *job, uint64_t parent_id)
{
	struct job *parent = parent_id ? job_find_active(policy, parent_id) : NULL;
	struct job *predecessor = NULL;

	if (!parent && job->role == ROLE_ORDINARY)
		return policy->youngest;

	if (parent) {
		job->parent_id = parent_id;
		parent->workers++;
	}
	for_each_job(other, policy) {
		if (parent ? other == parent || other->parent_id == parent_id :
			     other->role != ROLE_ORDINARY)
			predecessor = other;
	}
	return predecessor;
}

uint64_t dependents_count_ordinary(const struct policy *policy)
{
	uint64_t count = 0;

	if (!policy->config.has_dependents)
		return policy->totals.active;

	for_each_active_job(job, policy)
		count += job_is_ordinary(job);
	return count;
}

static bool dependents_is_unrepeatable_step(const struct job *job)
{
	return job->role != ROLE_ORDINARY && !job_is_unscheduled(job);
}

static uint64_t dependents_count_unrepeatable(const struct policy *policy)
{
	uint64_t count = 0;

	for_each_active_job(job, policy)
		count += dependents_is_unrepeatable_step(job);
	return count;
}

/*
 * The step for which nothing more can be stopped: the only ordinary one, or with none of those the
 * only one that cannot be repeated. NULL if there is none.
 */
struct job *dependents_find_sole(const struct policy *policy)
{
	uint64_t ordinary = dependents_count_ordinary(policy);

	if (!policy->config.has_dependents || ordinary > 1 ||
	    (!ordinary && dependents_count_unrepeatable(policy) != 1))
		return NULL;

	for_each_active_job(job, policy) {
		if (ordinary ? job_is_ordinary(job) : dependents_is_unrepeatable_step(job))
			return job;
	}
	return NULL;
}

uint64_t dependents_count_competitors(const struct policy *policy)
{
	uint64_t count = 0;

	for_each_active_job(job, policy)
		count += job_is_leaf(job);
	return count;
}

/* What the jobs above the sole step hold, apart from its own link. */
static uint64_t dependents_held_above_bytes(const struct policy *policy, const struct job *sole)
{
	uint64_t total_bytes = 0;

	for_each_active_job(job, policy) {
		if (job == sole)
			break;
		if (job->id != sole->parent_id)
			total_bytes += job->attempt.usage_bytes;
	}
	return total_bytes;
}

/*
 * How far the total may pass the budget, so that a step that fits the budget by itself can finish.
 * Its link can free nothing before it has ended, so that memory is lent at once. The rest of the
 * build may still free its own, so beyond a margin that is lent only by standoff.c.
 */
uint64_t dependents_lent_bytes(const struct policy *policy)
{
	const struct job *sole = dependents_find_sole(policy);
	const struct job *link =
		sole && sole->parent_id ? job_find_active(policy, sole->parent_id) : NULL;
	uint64_t bytes;

	if (!sole)
		return 0;

	bytes = dependents_held_above_bytes(policy, sole);
	if (!policy->lends_everything)
		bytes = MIN(bytes, policy->config.margin_bytes);
	bytes += link ? link->attempt.usage_bytes : 0;

	/* Whole MiB, so that noise does not move the line at every sample. */
	return roundup(bytes, MIB);
}

static bool dependents_needs_large_loan(const struct policy *policy, const struct job *sole)
{
	return dependents_held_above_bytes(policy, sole) > policy->config.margin_bytes;
}

bool dependents_can_lend_more(const struct policy *policy)
{
	const struct job *sole = dependents_find_sole(policy);

	return sole && !policy->lends_everything && dependents_needs_large_loan(policy, sole);
}

/* The loan lasts for later steps too, or each would have to wait for a standstill. */
void dependents_review_loan(struct policy *policy)
{
	const struct job *sole = policy->lends_everything ? dependents_find_sole(policy) : NULL;

	if (sole && !dependents_needs_large_loan(policy, sole))
		policy->lends_everything = false;
}

/*
 * The root and its units lose nothing by waiting for running steps, which will free their memory.
 */
bool dependents_may_make_room(const struct policy *policy, const struct job *needy)
{
	if ((needy->role != ROLE_ROOT && needy->role != ROLE_UNIT) ||
	    job_paused_ns(policy, needy) >= policy->config.max_wait_ns ||
	    standoff_is_standstill(policy))
		return true;

	for_each_active_job(job, policy) {
		if (job->state == JOB_RUNNING && job_is_ordinary(job))
			return false;
	}
	return true;
}

/* Without a request or a history, it is taken to need as much as any step of its kind so far. */
static uint64_t dependents_unrepeatable_need_bytes(const struct policy *policy,
						   const struct job *job)
{
	uint64_t need_bytes = policy->unrepeatable_peak_bytes;

	if (job->role == ROLE_EXTRA && (job->reservation_bytes || job->expected_bytes))
		return MAX(job->reservation_bytes, job->expected_bytes);
	if (job->state != JOB_QUEUED)
		return job->attempt.usage_bytes;

	for_each_active_job(other, policy) {
		if (dependents_is_unrepeatable_step(other))
			need_bytes = MAX(need_bytes, other->attempt.peak_bytes);
	}
	return need_bytes;
}

/*
 * The first such step starts at once, because the others will yield to it. Another starts only
 * where it is expected to fit, or when the running ones may be waiting for it.
 */
struct action dependents_admit_unrepeatable(const struct policy *policy, const struct job *job)
{
	uint64_t running = dependents_count_unrepeatable(policy);
	struct action hold = { .job = job->id,
			       .usage_bytes = dependents_unrepeatable_need_bytes(policy, job),
			       .limit_bytes = budget_admission_bytes(policy) };

	if (!running || policy->blocked_since_ns || standoff_is_standstill(policy) ||
	    policy->now_ns - job->submitted_ns >= policy->config.max_wait_ns)
		return hold;

	for_each_active_job(other, policy) {
		if (other->role != ROLE_ORDINARY)
			hold.usage_bytes += MAX(other->attempt.usage_bytes,
						dependents_unrepeatable_need_bytes(policy, other));
	}

	if (running >= MAX(policy->config.slots, LEAST_UNREPEATABLE_SLOTS))
		hold.reason = REASON_PACING;
	if (hold.usage_bytes > hold.limit_bytes)
		hold.reason = REASON_RESERVATION;
	return hold;
}

/* Returns the attempt's own part of cpu_ns. The kernel adds a process's time to its parent's. */
uint64_t dependents_note_end(struct policy *policy, const struct job *job, uint64_t cpu_ns)
{
	if (!policy->config.has_dependents)
		return cpu_ns;

	if (dependents_is_unrepeatable_step(job))
		policy->unrepeatable_peak_bytes =
			MAX(policy->unrepeatable_peak_bytes, job->attempt.peak_bytes);
	for_each_active_job(above, policy) {
		if (above != job &&
		    (job->parent_id ? above->id == job->parent_id : above->role == ROLE_ROOT))
			above->attempt.nested_cpu_ns += cpu_ns;
	}
	return saturating_sub(cpu_ns, job->attempt.nested_cpu_ns);
}
