/* The list of jobs, oldest first. A job keeps its place when it is requeued. */
#include <search.h>

#include "engine/policy/state.h"

static int job_compare_ids(const void *a, const void *b)
{
	const struct job *first = a, *second = b;

	return (first->id > second->id) - (first->id < second->id);
}

/* Returns a queued copy of `model` that is not in the list yet, or NULL without memory. */
static struct job *job_new(struct policy *policy, const struct job *model, uint64_t id)
{
	AUTO_FREE struct job *job = malloc(sizeof(*job));

	if (!job)
		return NULL;

	*job = *model;
	job->id = id;
	if (!tsearch(job, &policy->jobs_by_id, job_compare_ids))
		return NULL;

	policy->totals.queued++;
	return TAKE(job);
}

/* Puts a job into the list behind `older`, or first if that is NULL. */
static void job_link(struct policy *policy, struct job *job, struct job *older)
{
	struct job **link = older ? &older->younger : &policy->oldest;

	job->older = older;
	job->younger = *link;
	*(job->younger ? &job->younger->older : &policy->youngest) = job;
	*link = job;
}

static void job_unlink(struct policy *policy, const struct job *job)
{
	*(job->older ? &job->older->younger : &policy->oldest) = job->younger;
	*(job->younger ? &job->younger->older : &policy->youngest) = job->older;
}

static enum job_repeat job_repeat_of(const struct policy *policy, const struct observation *submit)
{
	if (submit->unrepeatable || policy->config.runs_once)
		return REPEAT_NEVER;

	return submit->needs_look ? REPEAT_AFTER_LOOK : REPEAT_FREELY;
}

static enum job_role job_role_of(const struct observation *submit)
{
	if (submit->is_root)
		return ROLE_ROOT;

	if (!submit->unrepeatable)
		return ROLE_ORDINARY;

	return submit->is_unit ? ROLE_UNIT : ROLE_EXTRA;
}

int job_submit(struct policy *policy, const struct observation *submit)
{
	const struct job model = {
		.role = job_role_of(submit),
		.repeat = job_repeat_of(policy, submit),
		.company = submit->exclusive ? COMPANY_NONE_ON_REQUEST : COMPANY_ANY,
		.cap_bytes = submit->cap_bytes,
		.swap_bytes = submit->swap_bytes,
		.reservation_bytes = submit->reserved_bytes,
		.reserved_swap_bytes = submit->reserved_swap_bytes,
		.reserved_hugetlb_bytes = submit->reserved_hugetlb_bytes,
		.limits_page_out = submit->limits_page_out,
		.cap_is_reserved = submit->reserved_bytes,
		.items = MAX(submit->items, 1),
		.expected_bytes = submit->expected_bytes,
		.submitted_ns = policy->now_ns,
		.is_unit = submit->is_unit,
		.parent_pid = submit->parent_pid,
		.ancestor_id = submit->is_unit ? submit->parent_job : 0,
	};
	struct job *job;

	if (submit->job <= policy->last_id || submit->job >= POLICY_FIRST_SPLIT_JOB)
		return 0;

	policy->last_id = submit->job;
	policy->totals.jobs += !submit->is_root && !submit->is_unit;
	policy->totals.units += submit->is_unit;
	if (policy->phase != PHASE_OPEN && !submit->is_unit)
		return 0;

	job = job_new(policy, &model, submit->job);
	if (!job)
		return -ENOMEM;

	if (!policy->oldest)
		policy->progress_ns = policy->now_ns;
	job_link(policy, job,
		 dependents_find_predecessor(policy, job, job->is_unit ? 0 : submit->parent_job));
	if (job->is_unit)
		units_begin(policy, job);
	return 0;
}

/* Inserts a copy of the queued job `model` directly after it. Returns NULL without memory. */
struct job *job_insert_after(struct policy *policy, struct job *model, uint64_t id)
{
	struct job *job = job_new(policy, model, id);

	if (job)
		job_link(policy, job, model);
	return job;
}

/* Puts a pinned job ahead of those that can be repeated, and of younger ones of its kind. */
void job_move_ahead(struct policy *policy, struct job *job)
{
	struct job *older = NULL;

	job_unlink(policy, job);
	for_each_job(other, policy) {
		if (other->role == ROLE_ORDINARY &&
		    !(other->attempt.irreversible && other->id < job->id))
			break;
		older = other;
	}
	job_link(policy, job, older);
}

/* A queued job begins an attempt. */
void job_activate(struct policy *policy, struct job *job)
{
	job->state = JOB_RUNNING;
	job->attempt = (struct attempt_state){ .started_ns = policy->now_ns };
	policy->totals.queued--;
	policy->totals.active++;
}

/* An active job is queued again. */
void job_deactivate(struct policy *policy, struct job *job)
{
	job->state = JOB_QUEUED;
	job->attempt.irreversible = false;
	job->attempt.look_deadline_ns = 0;
	policy->totals.active--;
	policy->totals.queued++;
}

struct job *job_find(const struct policy *policy, uint64_t id)
{
	struct job key; /* only its id is read */
	struct job **node;

	key.id = id;
	node = tfind(&key, &policy->jobs_by_id, job_compare_ids);
	return node ? *node : NULL;
}

struct job *job_find_active(const struct policy *policy, uint64_t id)
{
	struct job *job = job_find(policy, id);

	return job && job->state != JOB_QUEUED ? job : NULL;
}

/* Among the ordinary jobs. This one must always make progress. */
struct job *job_oldest_live(const struct policy *policy)
{
	for_each_job(job, policy) {
		if (job_is_live(job) && job_is_ordinary(job))
			return job;
	}
	return NULL;
}

/* Searches from the youngest job, because queued jobs are nearly always at that end. */
struct job *job_oldest_queued(const struct policy *policy)
{
	uint64_t left = policy->totals.queued;

	for_each_job_youngest_first(job, policy) {
		if (!left)
			break;
		if (job->state == JOB_QUEUED && !--left)
			return job;
	}
	return NULL;
}

void job_remove(struct policy *policy, struct job *job)
{
	struct job *parent = job->parent_id ? job_find(policy, job->parent_id) : NULL;
	struct job *ancestor = job->ancestor_id ? job_find(policy, job->ancestor_id) : NULL;

	if (parent)
		parent->workers--;
	if (ancestor)
		ancestor->children--;
	if (job->state != JOB_QUEUED)
		job_deactivate(policy, job);
	policy->totals.queued--;

	job_unlink(policy, job);
	tdelete(job, &policy->jobs_by_id, job_compare_ids);
	free(job);
}

/* How long this attempt has run, less its pauses. */
uint64_t job_running_ns(const struct policy *policy, const struct job *job)
{
	uint64_t until_ns = job->state == JOB_PAUSED ? job->attempt.paused_ns : policy->now_ns;

	return saturating_sub(until_ns, job->attempt.started_ns + job->attempt.waited_ns);
}

/* How long its present pause has lasted, or 0. */
uint64_t job_paused_ns(const struct policy *policy, const struct job *job)
{
	return job->state == JOB_PAUSED ? policy->now_ns - job->attempt.paused_ns : 0;
}
