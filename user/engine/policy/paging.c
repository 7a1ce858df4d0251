/*
 * Paging out frees a job's memory and keeps its work. It is chosen over a stop where it costs less
 * time, and is the only way to get room from a pinned job. Unlike the kernel's swapping it does not
 * thrash, because a paused job that is paged out resumes only when all of it fits.
 */
#include "engine/policy/state.h"

/*
 * What a page-out costs whatever its size: finding the pages, and the faults that bring them back.
 */
#define FIXED_COST_NS SECOND_NS

/* A page-out that frees nothing for this long is given up. */
#define PATIENCE_NS (30 * SECOND_NS)

/* Less than this is written before the device's own speed shows. */
#define RATE_SAMPLE_BYTES (8 * MIB)

/* The time to write the job, and to read it back. */
static uint64_t paging_cost_ns(const struct policy *policy, uint64_t bytes)
{
	return FIXED_COST_NS + (uint64_t)(2 * (double)bytes / (double)policy->page_out_bytes_per_s *
					  (double)SECOND_NS);
}

/* Shared and locked pages are known to stay only once that has been tried. */
static uint64_t paging_movable_bytes(const struct job *job)
{
	return saturating_sub(job->attempt.usage_bytes, job->attempt.stuck_bytes);
}

/* What other jobs have reserved, or are writing just now, is not free. */
static uint64_t paging_swap_room_bytes(const struct policy *policy, const struct job *job)
{
	uint64_t taken_bytes = policy->config.swap_reserve_bytes;

	for_each_active_job(other, policy) {
		if (other != job)
			taken_bytes += saturating_sub(other->reserved_swap_bytes,
						      other->attempt.swap_bytes) +
				       (job_is_paging(other) ? other->attempt.usage_bytes : 0);
	}
	return saturating_sub(policy->swap_free_bytes, taken_bytes);
}

static bool paging_is_possible(const struct policy *policy, const struct job *job)
{
	uint64_t bytes = paging_movable_bytes(job);

	if (!policy->page_out_bytes_per_s || !job_is_live(job) || job->role == ROLE_ROOT ||
	    job_is_paging(job) || job_awaits_look(job) || job->attempt.unpausable ||
	    job_is_unbraked(job) || bytes < MAX(budget_min_gain_bytes(policy) / 2, MIB))
		return false;

	return bytes <= paging_swap_room_bytes(policy, job) &&
	       (!job->limits_page_out || bytes + job->attempt.swap_bytes <= job->swap_bytes);
}

/* 0 if it is not possible. */
uint64_t paging_job_cost_ns(const struct policy *policy, const struct job *job)
{
	return paging_is_possible(policy, job) ? paging_cost_ns(policy, paging_movable_bytes(job)) :
						 0;
}

bool paging_is_better(const struct policy *policy, const struct job *job)
{
	uint64_t cost_ns = paging_job_cost_ns(policy, job);

	return cost_ns && (!job_can_repeat(job) || cost_ns < job_running_ns(policy, job));
}

static void paging_emit(struct policy *policy, struct job *job, struct action why)
{
	why.kind = ACTION_PAGE_OUT;
	why.job = job->id;
	why.own_bytes = job->attempt.usage_bytes;
	why.duration_ns = job_can_repeat(job) ? job_running_ns(policy, job) : 0;
	why.page_out_ns = paging_job_cost_ns(policy, job);
	why.limits_page_out = job->limits_page_out;

	job->attempt.paging_from_bytes = job->attempt.usage_bytes;
	job->attempt.paging_least_bytes = job->attempt.usage_bytes;
	job->attempt.paging_deadline_ns = policy->now_ns + PATIENCE_NS;
	policy->totals.page_outs++;
	policy_emit(policy, why);
}

void paging_begin(struct policy *policy, struct job *job, struct action why)
{
	if (job->state == JOB_RUNNING)
		pause_begin(policy, job, why);
	paging_emit(policy, job, why);
}

static void paging_end(struct policy *policy, struct job *job, uint64_t duration_ns)
{
	struct attempt_state *attempt = &job->attempt;

	attempt->paging_deadline_ns = 0;
	attempt->stuck_bytes = attempt->fit_bytes = attempt->usage_bytes;
	attempt->growth = (struct growth){ .mark_bytes = attempt->usage_bytes };
	standoff_note_progress(policy);
	policy_emit(policy, (struct action){ .kind = ACTION_PAGED_OUT,
					     .job = job->id,
					     .usage_bytes = attempt->usage_bytes,
					     .own_bytes = attempt->paging_from_bytes,
					     .duration_ns = duration_ns });
}

void paging_note_end(struct policy *policy, struct job *job, const struct observation *done)
{
	uint64_t rate = (uint64_t)((double)done->swap_bytes * (double)SECOND_NS /
				   (double)MAX(done->duration_ns, 1));

	if (policy->totals.paged_out_bytes)
		rate = (rate + policy->page_out_bytes_per_s) / 2;
	if (done->swap_bytes >= RATE_SAMPLE_BYTES && policy->page_out_bytes_per_s)
		policy->page_out_bytes_per_s = MAX(rate, 1);
	policy->totals.paged_out_bytes += done->swap_bytes;
	policy->swap_free_bytes = saturating_sub(policy->swap_free_bytes, done->swap_bytes);

	job->attempt.usage_bytes = done->usage_bytes;
	job->attempt.paged_bytes = done->paged_bytes;
	if (job_is_paging(job))
		paging_end(policy, job, done->duration_ns);
}

/* What has not left by now counts as stuck, so that the next remedy follows. */
void paging_check_deadline(struct policy *policy, struct job *job)
{
	struct attempt_state *attempt = &job->attempt;

	if (attempt->usage_bytes + MIB <= attempt->paging_least_bytes) {
		attempt->paging_least_bytes = attempt->usage_bytes;
		attempt->paging_deadline_ns = policy->now_ns + PATIENCE_NS;
	}
	if (policy->now_ns >= attempt->paging_deadline_ns)
		paging_end(policy, job, 0);
}

/* What the job needs back before it resumes. At a standstill it goes on with what there is. */
uint64_t paging_return_bytes(const struct policy *policy, const struct job *job)
{
	if (job_is_paging(job) && job->state == JOB_PAUSED)
		return job->attempt.paged_bytes + MIB +
		       saturating_sub(job->attempt.paging_from_bytes, job->attempt.usage_bytes);

	return job_is_paged_out(job) && !standoff_is_standstill(policy) ? job->attempt.paged_bytes :
									  0;
}

/*
 * Coming back too early would cost another page-out. So the jobs that this one has yielded to must
 * have kept their size for as long as that would take.
 */
bool paging_must_wait(const struct policy *policy, const struct job *job)
{
	uint64_t bytes = paging_return_bytes(policy, job);
	bool is_older = true;

	if (!bytes || job->id == policy->leader_id)
		return false;

	for_each_active_job(other, policy) {
		is_older &= other != job;
		if (other == job || !job_is_leaf(other) || job_gives_way(other) ||
		    !(is_older || job_has_way(other) || job_is_paging(job)))
			continue;
		if (other->state != JOB_RUNNING ||
		    other->attempt.level_polls * policy->config.poll_ns <
			    paging_cost_ns(policy, bytes))
			return true;
	}
	return false;
}

/* The leader, or without one the oldest job, if it is paused at the line. */
static const struct job *paging_find_needy(const struct policy *policy)
{
	const struct job *leader = job_find_active(policy, policy->leader_id);
	bool is_standstill = standoff_is_standstill(policy);

	if (leader && (leader->state == JOB_PAUSED || !is_standstill))
		return leader->state == JOB_PAUSED ? leader : NULL;

	for_each_active_job(job, policy) {
		if (job->state == JOB_PAUSED && !job_gives_way(job) &&
		    (is_standstill || job_is_leaf(job)) && !paging_must_wait(policy, job))
			return job;
	}
	return NULL;
}

/*
 * For when no job can be stopped: pages out the youngest paused job, or at a standstill the largest
 * idle one. That one is not paused, since it may never need its pages again. Returns whether there
 * is such a job.
 */
bool paging_make_room(struct policy *policy)
{
	const struct job *needy = policy->page_out_bytes_per_s ? paging_find_needy(policy) : NULL;
	struct job *paused = NULL, *idle = NULL;

	if (!needy)
		return false;

	for_each_active_job(job, policy) {
		if (job == needy || !paging_is_possible(policy, job))
			continue;
		if (job->state == JOB_PAUSED)
			paused = job;
		else if (standoff_is_standstill(policy) &&
			 (!idle || job->attempt.usage_bytes > idle->attempt.usage_bytes))
			idle = job;
	}

	if ((paused || idle) && stop_require_exact_usage(policy, NULL))
		paging_emit(policy, paused ?: idle,
			    (struct action){ .reason = REASON_ROOM,
					     .needy_job = needy->id,
					     .usage_bytes = budget_used_bytes(policy),
					     .limit_bytes = budget_line_bytes(policy) });
	return paused || idle;
}
