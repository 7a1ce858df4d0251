/*
 * The rules for jobs that wait for each other, as in a build. Jobs are ordered by who must yield to
 * whom: the root, the extra jobs, the ordinary ones. A job's workers follow it.
 */
#include "engine/policy/state.h"

/* About what a waiting step costs: its client, and the shell that the build tool has started. */
#define WAITING_STEP_BYTES (512 * KIB)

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
	return job->role != ROLE_ORDINARY && !job_is_parent(job);
}

uint64_t dependents_count_unrepeatable(const struct policy *policy)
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

	if (ordinary > 1 || (!ordinary && dependents_count_unrepeatable(policy) != 1))
		return NULL;

	for_each_active_job(job, policy) {
		if (ordinary ? job_is_ordinary(job) : dependents_is_unrepeatable_step(job))
			return job;
	}
	return NULL;
}

uint64_t dependents_waiting_bytes(const struct policy *policy)
{
	return policy->waiting_steps * WAITING_STEP_BYTES;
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

static uint64_t dependents_usual_loan_bytes(const struct policy *policy)
{
	return policy->config.margin_bytes + dependents_waiting_bytes(policy);
}

/*
 * How far the total may pass the budget, so that a step that fits the budget by itself can finish.
 * Its link and the waiting clients can free nothing before it has ended, so their memory is lent at
 * once. The rest of the build may still free its own, so beyond a margin that is lent only after
 * --max-wait.
 */
uint64_t dependents_lent_bytes(const struct policy *policy)
{
	const struct job *sole = dependents_find_sole(policy);
	const struct job *link =
		sole && sole->parent_id ? job_find_active(policy, sole->parent_id) : NULL;
	uint64_t bytes;

	if (!sole)
		return dependents_waiting_bytes(policy);

	bytes = dependents_held_above_bytes(policy, sole);
	if (!policy->lends_everything)
		bytes = MIN(bytes, dependents_usual_loan_bytes(policy));
	bytes += link ? link->attempt.usage_bytes : 0;

	/* Whole MiB, so that noise does not move the line at every sample. */
	return roundup(bytes, MIB);
}

static uint64_t dependents_paused_ns(const struct policy *policy, const struct job *job)
{
	return job->state == JOB_PAUSED ? policy->now_ns - job->attempt.paused_ns : 0;
}

/* A paused build tool loses nothing by waiting for running steps, which will free their memory. */
bool dependents_may_make_room(const struct policy *policy, const struct job *needy)
{
	if (needy->role != ROLE_ROOT ||
	    dependents_paused_ns(policy, needy) >= policy->config.max_wait_ns)
		return true;

	for_each_active_job(job, policy) {
		if (job->state == JOB_RUNNING && job_is_ordinary(job))
			return false;
	}
	return true;
}

/* What dependents_check_deadlock() needs to know of the jobs that cannot be stopped for each other.
 */
struct standoff {
	struct job *youngest;
	uint64_t longest_pause_ns;
	bool any_step_runs;
};

static struct standoff dependents_find_standoff(const struct policy *policy, const struct job *sole)
{
	struct standoff standoff = { 0 };

	for_each_active_job(job, policy) {
		if (job != sole && job->role == ROLE_ORDINARY)
			continue;

		standoff.longest_pause_ns =
			MAX(standoff.longest_pause_ns, dependents_paused_ns(policy, job));
		if (job_is_parent(job))
			continue;

		standoff.youngest = job;
		standoff.any_step_runs |= job->state != JOB_PAUSED;
	}
	return standoff;
}

/* Nothing waits for ever. If lending cannot end a pause, the youngest step fails. */
void dependents_check_deadlock(struct policy *policy)
{
	struct job *sole = dependents_find_sole(policy);
	struct standoff standoff = dependents_find_standoff(policy, sole);
	uint64_t max_wait_ns = policy->config.max_wait_ns;

	if (sole &&
	    dependents_held_above_bytes(policy, sole) <= dependents_usual_loan_bytes(policy))
		policy->lends_everything = false;
	if (!standoff.youngest || !job_is_live(standoff.youngest) || stop_is_pending(policy) ||
	    dependents_count_ordinary(policy) > 1 || budget_is_taken_by_others(policy, UINT64_MAX))
		return;

	if (sole && !policy->lends_everything && standoff.longest_pause_ns >= max_wait_ns &&
	    dependents_held_above_bytes(policy, sole) > dependents_usual_loan_bytes(policy)) {
		policy->lends_everything = true;
		return;
	}

	if ((standoff.longest_pause_ns >= 2 * max_wait_ns || (!sole && !standoff.any_step_runs)) &&
	    stop_require_exact_usage(policy, NULL))
		stop_begin(policy, standoff.youngest,
			   (struct action){ .reason = REASON_NO_ROOM,
					    .usage_bytes = budget_used_bytes(policy),
					    .limit_bytes = budget_shared_bytes(policy) });
}

/* Without a request or a history, it is taken to need as much as any step of its kind so far. */
static uint64_t dependents_unrepeatable_need_bytes(const struct policy *policy,
						   const struct job *job)
{
	uint64_t need_bytes = policy->unrepeatable_peak_bytes;

	if (job->reservation_bytes || job->expected_bytes)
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
 * where it is expected to fit, or after --max-wait, since a running one may be waiting for it.
 */
struct action dependents_admit_unrepeatable(const struct policy *policy, const struct job *job)
{
	uint64_t running = dependents_count_unrepeatable(policy);
	struct action hold = { .job = job->id,
			       .usage_bytes = dependents_unrepeatable_need_bytes(policy, job),
			       .limit_bytes = budget_admission_bytes(policy) };

	if (!running || policy->now_ns - job->submitted_ns >= policy->config.max_wait_ns)
		return hold;

	for_each_active_job(other, policy) {
		bool need_is_known = other->reservation_bytes || other->expected_bytes;

		if (other->role == ROLE_ORDINARY)
			continue;

		hold.usage_bytes += MAX(other->attempt.usage_bytes,
					dependents_unrepeatable_need_bytes(policy, other));
		if (!job_is_parent(other) && !need_is_known && !estimate_has_levelled_off(other))
			hold.reason = REASON_PACING;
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
