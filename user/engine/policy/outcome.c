/* When an attempt has ended, finishes the job or puts it back in the queue. */
#include "engine/policy/state.h"

/* A job may be the one that kills its reaper, so it runs again only this often. */
#define MAX_DEAD_REAPERS 3

/* What a job that was stopped for memory reserves from now on. */
static uint64_t outcome_reservation_bytes(const struct policy *policy, const struct job *job)
{
	const struct action *stop = &job->attempt.stop;
	uint64_t reached_bytes = MAX(job->reservation_bytes, job->attempt.peak_bytes);

	/* Reserve more than the peak, or the next attempt would be stopped at the same size. */
	if (stop->reason == REASON_OTHERS)
		return MAX(job->reservation_bytes,
			   job->attempt.peak_bytes + budget_min_gain_bytes(policy));
	if (stop->after_stop == AFTER_STOP_REQUEUE_GROWN && job->cap_is_reserved)
		reached_bytes = stop->grown_bytes;

	return MIN(reached_bytes, policy->config.budget_bytes);
}

static void outcome_requeue(struct policy *policy, struct job *job, struct action end)
{
	enum after_stop after_stop = job->attempt.stop.after_stop;

	job->reservation_bytes = outcome_reservation_bytes(policy, job);
	if (after_stop == AFTER_STOP_REQUEUE_GROWN)
		job->cap_bytes = job->attempt.stop.grown_bytes;

	if (after_stop != AFTER_STOP_NONE && after_stop != AFTER_STOP_FINISH &&
	    end.reason != REASON_RESERVATION)
		estimate_note_stop(policy, job);

	job_deactivate(policy, job);
	if (after_stop == AFTER_STOP_REQUEUE_ALONE && !job_runs_alone(job))
		job->company = COMPANY_NONE_AFTER_STOPS;
	job->waits_for_growers = end.reason == REASON_ROOM || end.reason == REASON_PROJECTION ||
				 end.reason == REASON_UNPAUSABLE;
	job->passed = 0;

	end.kind = ACTION_REQUEUE;
	end.unbraked = job_is_unbraked(job);
	end.next_reservation_bytes = after_stop == AFTER_STOP_SPLIT ? 0 : job->reservation_bytes;
	policy_emit(policy, end);
	if (after_stop == AFTER_STOP_SPLIT)
		split_after_stop(policy, job, end.reason);
}

void outcome_finish(struct policy *policy, struct job *job, struct action end)
{
	bool is_counted = job->is_unit ?
				  end.reason != REASON_DONE && end.reason != REASON_INTERRUPT :
				  job->role != ROLE_ROOT;

	policy->totals.jobs += is_counted && job->is_unit;
	if (!is_counted || job->withdrawn) {
		policy->totals.jobs -= job->withdrawn;
	} else if (end.reason == REASON_DONE) {
		policy->totals.done++;
		split_note_success(policy, job);
	} else if (end.reason == REASON_TOO_BIG) {
		policy->totals.too_big++;
	} else if (end.reason != REASON_INTERRUPT) {
		policy->totals.failed++;
	}

	end.kind = ACTION_FINISH;
	policy_emit(policy, end);
	job_remove(policy, job);

	for (struct job *other = job_oldest_queued(policy); other; other = other->younger)
		other->waits_for_growers = false;
	halt_check(policy, &end);
}

/* If the brake may have changed an attempt's own result, this turns its end into a stop. */
static bool outcome_stands(struct policy *policy, struct job *job, const struct observation *ended,
			   struct action *end)
{
	enum reason reason = disturbance_review_end(policy, job, ended, end->reason);

	if (reason == end->reason)
		return true;

	end->reason = reason;
	if (reason == REASON_IRREVERSIBLE)
		return true;

	policy->totals.stops++;
	end->after_stop = disturbance_count(policy, job, reason);
	job->attempt.stop = *end;
	return false;
}

/* A reaper's death is not the job's failure, unless it happens every time. */
static bool outcome_retry_dead_reaper(struct policy *policy, struct job *job,
				      const struct observation *ended, struct action end)
{
	if (!ended->reaper_died || !job_can_repeat(job) || policy->phase == PHASE_ENDING ||
	    ++job->dead_reapers > MAX_DEAD_REAPERS)
		return false;

	end.reason = REASON_REAPER_DIED;
	outcome_requeue(policy, job, end);
	return true;
}

void outcome_decide(struct policy *policy, struct job *job, const struct observation *ended)
{
	const struct action *stop = &job->attempt.stop;
	bool own_end = job_is_live(job) || stop->reason == REASON_LEFTOVERS;
	struct action end = { .reason = !own_end      ? stop->reason :
					ended->status ? REASON_FAILED :
							REASON_DONE,
			      .job = job->id,
			      .attempt = job->attempts,
			      .items = job->items,
			      .status = ended->status,
			      .peak_bytes = job->attempt.peak_bytes,
			      .duration_ns = job_running_ns(policy, job),
			      .cpu_ns = dependents_note_end(policy, job, ended->cpu_ns),
			      .was_split = job->was_split };
	bool failed, again;

	if (own_end && outcome_retry_dead_reaper(policy, job, ended, end))
		return;
	if (own_end)
		own_end = outcome_stands(policy, job, ended, &end);
	failed = end.reason == REASON_FAILED || end.reason == REASON_TIMEOUT;
	again = failed ? ++job->failures < policy->config.tries :
			 !own_end && stop->after_stop != AFTER_STOP_FINISH;

	if (job->attempt.irreversible && !failed && (again || end.reason == REASON_NO_ROOM)) {
		end.reason = REASON_IRREVERSIBLE;
		again = false;
	}
	end.irreversible = job->attempt.irreversible &&
			   (!own_end || ended->reaper_died || end.reason == REASON_IRREVERSIBLE);

	policy->totals.cpu_ns += end.cpu_ns;
	if (own_end)
		estimate_note_end(policy, job);
	else if (reason_is_stop(end.reason))
		policy->totals.lost_cpu_ns += end.cpu_ns;

	if (!own_end && !end.after_stop && ended->shmem_bytes >= MIB)
		policy_emit(policy, (struct action){ .kind = ACTION_SHMEM_LEFT,
						     .job = job->id,
						     .shmem_bytes = ended->shmem_bytes });

	if (again && policy->phase != PHASE_ENDING) {
		outcome_requeue(policy, job, end);
		return;
	}

	if (again && !failed)
		end.reason = REASON_INTERRUPT;
	sizing_note_end(policy, job, end.reason);
	outcome_finish(policy, job, end);
}
