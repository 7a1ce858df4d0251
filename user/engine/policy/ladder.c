/* The ladder: the checks that pause and stop jobs. ladder_run_checks() gives their order. */
#include "engine/policy/state.h"

/* The kernel fills a swap limit only to within a huge page. */
#define SWAP_SLACK_BYTES (2 * MIB)

/* Which limit, if any, a job of this size has passed by itself. */
enum reason ladder_limit_passed(const struct policy *policy, const struct job *job,
				uint64_t usage_bytes, uint64_t *limit_bytes)
{
	/* A job with swap left may pass its cap briefly, while the kernel swaps the excess out. */
	uint64_t swap_left_bytes =
		saturating_sub(job->swap_bytes, job->attempt.swap_bytes + SWAP_SLACK_BYTES);

	if (job->cap_bytes &&
	    usage_bytes + job->attempt.paged_bytes >
		    job->cap_bytes + MIN(swap_left_bytes, policy->config.margin_bytes)) {
		*limit_bytes = job->cap_bytes;
		return REASON_CAP;
	}
	if (usage_bytes > budget_alone_bytes(policy) &&
	    !budget_is_taken_by_others(policy, usage_bytes) && !peers_may_explain(policy, job)) {
		*limit_bytes = budget_alone_bytes(policy);
		return REASON_TOO_BIG;
	}
	return REASON_NONE;
}

static void ladder_check_limits(struct policy *policy)
{
	for_each_active_job(job, policy) {
		uint64_t limit_bytes;
		enum reason reason =
			ladder_limit_passed(policy, job, job->attempt.usage_bytes, &limit_bytes);

		/* A root's many small processes may yet end, so standoff.c decides when it must. */
		if (job->role == ROLE_ROOT && !job->attempt.unpausable && !budget_is_urgent(policy))
			continue;
		if (reason && job_is_live(job) && stop_require_exact_usage(policy, job))
			irreversible_stop_after_look(
				policy, job, stop_at_limit(policy, job, reason, limit_bytes));
	}
}

/*
 * Records each job's usage as the baseline for telling which jobs grow past the line. With the
 * brake, BPF reports the job that crossed the line, so the baseline is taken at the crossing.
 * Without it, any job that grew since the total was last within the line may be the cause.
 */
static void ladder_note_fit(struct policy *policy, bool over)
{
	if (!over || (policy->config.has_brake && !policy->was_over)) {
		for_each_active_job(job, policy)
			job->attempt.fit_bytes = job->attempt.usage_bytes;
	}
	policy->was_over = over;
}

static void ladder_release_brake(struct policy *policy, struct job *job)
{
	job->attempt.braked = false;
	policy_emit(policy, (struct action){ .kind = ACTION_RESUME,
					     .reason = REASON_FALSE_ALARM,
					     .job = job->id,
					     .usage_bytes = job->attempt.usage_bytes });
}

/* Over the line, pauses each job that grows. Under the line, resumes each job that was braked. */
static void ladder_check_growers(struct policy *policy)
{
	struct action why = { .usage_bytes = budget_used_bytes(policy),
			      .limit_bytes = budget_line_bytes(policy) };
	bool over = why.usage_bytes > budget_brake_bytes(policy);

	why.reason =
		budget_is_taken_by_others(policy, why.usage_bytes) ? REASON_OTHERS : REASON_BUDGET;
	ladder_note_fit(policy, over);

	for_each_active_job(job, policy) {
		bool grew = job->attempt.usage_bytes > job->attempt.fit_bytes + GROWTH_NOISE_BYTES;

		if (job->state != JOB_RUNNING || job_awaits_look(job))
			continue;

		if (over && (job->attempt.braked || grew) && !job_handles_signal(job)) {
			if (stop_require_exact_usage(policy, NULL))
				pause_begin(policy, job, why);
		} else if (job->attempt.braked && !policy->measure_pending) {
			ladder_release_brake(policy, job);
		}
	}
}

/*
 * Stops jobs when the total is far over the line although no job is growing. That happens when the
 * line has dropped, or when a jump in usage was missed.
 */
static void ladder_check_excess(struct policy *policy)
{
	struct action why = { .usage_bytes = budget_used_bytes(policy),
			      .limit_bytes = budget_line_bytes(policy) };
	uint64_t excess_bytes = saturating_sub(why.usage_bytes, why.limit_bytes);
	struct job *oldest = job_oldest_live(policy);

	if (!oldest || excess_bytes <= policy->config.margin_bytes || stop_is_pending(policy))
		return;
	if (oldest->state == JOB_PAUSED && peers_will_yield(policy, oldest))
		return;

	why.reason =
		budget_is_taken_by_others(policy, why.usage_bytes) ? REASON_OTHERS : REASON_BUDGET;
	if (budget_is_shared(policy))
		victim_make_room(policy, oldest, excess_bytes, why);
	else if (excess_bytes > policy->config.reserve_bytes / 2 &&
		 stop_require_exact_usage(policy, NULL))
		irreversible_stop_after_look(policy, oldest, why);
}

static void ladder_check_projection(struct policy *policy)
{
	struct action why = { .reason = REASON_PROJECTION,
			      .usage_bytes = projection_total_bytes(policy),
			      .limit_bytes = budget_line_bytes(policy) };
	const struct job *oldest = job_oldest_live(policy);

	if (why.usage_bytes <= why.limit_bytes || stop_is_pending(policy) ||
	    why.usage_bytes <= budget_used_bytes(policy) + GROWTH_NOISE_BYTES)
		return;

	if (budget_is_taken_by_others(policy, why.usage_bytes))
		why.reason = REASON_OTHERS;

	/* Stop the youngest job even if it is small, because it may be about to grow. */
	for_each_job_youngest_first(job, policy) {
		if (job == oldest)
			break;
		if (!job_is_live(job) || !job_can_repeat(job) || job->cap_is_reserved)
			continue;

		/* A job that can be paged out later loses less by that. */
		if (!paging_is_better(policy, job) && !job->attempt.paged_bytes &&
		    stop_require_exact_usage(policy, NULL))
			irreversible_stop_after_look(policy, job, why);
		break;
	}
}

/* Ends the run if other programs or a survivor have kept every job from running for too long. */
static void ladder_check_progress(struct policy *policy)
{
	bool has_waiters = policy->totals.queued || policy->totals.paused;
	uint64_t stalled_ns;

	for_each_active_job(job, policy) {
		bool may_only_wait =
			job->role == ROLE_UNIT ? policy->idle_since_ns : job_is_unscheduled(job);

		if (job->state == JOB_RUNNING && (!may_only_wait || !has_waiters))
			policy->progress_ns = policy->now_ns;
	}

	stalled_ns = policy->now_ns - policy->progress_ns;
	if (!policy->oldest || policy->phase == PHASE_ENDING || stop_is_pending(policy) ||
	    stalled_ns <= policy->config.pressure_grace_ns)
		return;
	if (policy->hold != REASON_SURVIVOR && !budget_is_taken_by_others(policy, UINT64_MAX))
		return;

	policy_emit(policy,
		    (struct action){ .kind = ACTION_GIVE_UP,
				     .reason = policy->hold == REASON_SURVIVOR ? REASON_SURVIVOR :
										 REASON_OTHERS,
				     .room_bytes = policy->room_bytes,
				     .ceiling_bytes = policy->ceiling_bytes,
				     .stalled_ns = stalled_ns });
	stop_everything(policy);
}

/*
 * While one stop is pending no other victim is chosen, because its memory may be enough. So the
 * checks go from the stops that are needed anyway to those that cost the most.
 */
void ladder_run_checks(struct policy *policy)
{
	/* These attempts are lost whatever the others do. A disturbed one may do harm meanwhile. */
	disturbance_check(policy);
	ladder_check_limits(policy);

	/* Pauses cost nothing. A job that is paused here may get its room in the same step. */
	standoff_review_reprieve(policy);
	pause_undo_impossible(policy);
	way_review(policy);
	ladder_check_growers(policy);
	dependents_review_loan(policy);
	pause_review(policy);
	peers_check_yield(policy);

	/* Jobs that cannot be repeated fail only if pause_review() has found no other victim. */
	crowd_review(policy);
	standoff_check(policy);

	/* These two stop jobs although none is waiting for the room. */
	ladder_check_excess(policy);
	if (policy->config.stop_on_projection)
		ladder_check_projection(policy);

	/* These look at what the checks above have left running. */
	ladder_check_progress(policy);
	disturbance_report_all(policy);
}
