/* The list of jobs, oldest first. A job keeps its place when it is requeued. */
#include "engine/policy/state.h"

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

int job_submit(struct policy *policy, const struct observation *submit)
{
	struct job *job;

	if (submit->job <= policy->last_id || submit->job >= POLICY_FIRST_SPLIT_JOB)
		return 0;

	policy->last_id = submit->job;
	policy->totals.jobs += !submit->is_build_tool;
	if (policy->ending || policy->draining)
		return 0;

	job = malloc(sizeof(*job));
	if (!job)
		return -ENOMEM;

	*job = (struct job){
		.id = submit->job,
		.cap_bytes = submit->cap_bytes,
		.swap_bytes = submit->swap_bytes,
		.reservation_bytes = submit->reserved_bytes,
		.reserved_swap_bytes = submit->reserved_swap_bytes,
		.reserved_hugetlb_bytes = submit->reserved_hugetlb_bytes,
		.cap_is_reserved = submit->reserved_bytes,
		.items = MAX(submit->items, 1),
		.expected_bytes = submit->expected_bytes,
		.exclusive = submit->exclusive,
		.alone = submit->exclusive,
		.is_build_tool = submit->is_build_tool,
		.unrepeatable = submit->unrepeatable,
		.needs_look = submit->needs_look,
		.submitted_ns = policy->now_ns,
	};
	if (!policy->oldest)
		policy->progress_ns = policy->now_ns;

	job_link(policy, job, steps_find_predecessor(policy, job, submit->parent_job));
	policy->totals.queued++;
	return 0;
}

/* Inserts a copy of the queued job `model` directly after it. Returns NULL without memory. */
struct job *job_insert_after(struct policy *policy, struct job *model)
{
	struct job *job = malloc(sizeof(*job));

	if (!job)
		return NULL;

	*job = *model;
	job_link(policy, job, model);
	policy->totals.queued++;
	return job;
}

/* Puts an irreversible job ahead of those that can be repeated, and of younger ones of its kind. */
void job_move_ahead(struct policy *policy, struct job *job)
{
	struct job *older = NULL;

	job_unlink(policy, job);
	for_each_job(other, policy) {
		if (!other->unrepeatable && !(other->now.irreversible && other->id < job->id))
			break;
		older = other;
	}
	job_link(policy, job, older);
}

/* A queued job begins an attempt. */
void job_activate(struct policy *policy, struct job *job)
{
	struct job **bucket = &policy->buckets[job->id % JOB_BUCKETS];

	job->state = JOB_RUNNING;
	job->now = (struct attempt_state){ .started_ns = policy->now_ns };
	job->next_in_bucket = *bucket;
	*bucket = job;
	policy->totals.queued--;
	policy->totals.active++;
}

/* An active job is queued again. */
void job_deactivate(struct policy *policy, struct job *job)
{
	struct job **link = &policy->buckets[job->id % JOB_BUCKETS];

	while (*link != job)
		link = &(*link)->next_in_bucket;
	*link = job->next_in_bucket;
	job->state = JOB_QUEUED;
	job->now.irreversible = false;
	job->now.look_deadline_ns = 0;
	policy->totals.active--;
	policy->totals.queued++;
}

struct job *job_find_active(const struct policy *policy, uint64_t id)
{
	for (struct job *job = policy->buckets[id % JOB_BUCKETS]; job; job = job->next_in_bucket) {
		if (job->id == id)
			return job;
	}
	return NULL;
}

struct job *job_find(const struct policy *policy, uint64_t id)
{
	struct job *job = policy->oldest;

	while (job && job->id != id)
		job = job->younger;
	return job;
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

	if (parent)
		parent->workers--;
	if (job->state != JOB_QUEUED)
		job_deactivate(policy, job);
	policy->totals.queued--;

	job_unlink(policy, job);
	free(job);
}

/* How long this attempt has run, less its pauses. */
uint64_t job_running_ns(const struct policy *policy, const struct job *job)
{
	uint64_t until_ns = job->state == JOB_PAUSED ? job->now.paused_ns : policy->now_ns;

	return saturating_sub(until_ns, job->now.started_ns + job->now.waited_ns);
}
