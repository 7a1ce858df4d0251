/*
 * Attempts that are past the point of no return, as effects/effects.h defines it. Before a stop
 * that would lead to another attempt, the policy has the attempt looked at. An irreversible one
 * moves ahead of all jobs that can be repeated, so those yield to it. If it must end, it fails.
 */
#include "engine/policy/state.h"

/* The peak that is reserved for new jobs falls by this part with each smaller attempt. */
#define PEAK_DECAY_DIVISOR 64

/* Whether another attempt could follow this stop. */
static bool irreversible_may_repeat(const struct policy *policy, const struct job *job,
				    enum reason reason)
{
	if (job->repeat != REPEAT_AFTER_LOOK || !job_can_repeat(job))
		return false;

	return job->items > 1 ||
	       (reason == REASON_CAP ? policy->config.grow_percent != 0 : reason != REASON_TOO_BIG);
}

/* The look takes a moment, during which the brake holds the job and no other victim is chosen. */
void irreversible_stop_after_look(struct policy *policy, struct job *job, struct action why)
{
	if (!irreversible_may_repeat(policy, job, why.reason)) {
		stop_begin(policy, job, why);
	} else if (!job_awaits_look(job)) {
		job->attempt.stop_after_look = why;
		job->attempt.look_deadline_ns =
			policy->now_ns + MAX(policy->config.grace_ns, SECOND_NS);
		policy_emit(policy, (struct action){ .kind = ACTION_LOOK, .job = job->id });
	}
}

static void irreversible_mark(struct policy *policy, struct job *job)
{
	if (job->is_unit) {
		units_pin(policy, job);
		job->attempt.braked = true;
	} else {
		job->attempt.irreversible = true;
		job->attempt.look_deadline_ns = 0;
		job_move_ahead(policy, job);
	}
	policy_emit(policy, (struct action){ .kind = ACTION_IRREVERSIBLE, .job = job->id });
}

/*
 * Without an answer the stop goes ahead, and the look at the attempt's end decides. A unit that has
 * not been rewound would be lost.
 */
void irreversible_check_look(struct policy *policy, struct job *job)
{
	if (policy->now_ns < job->attempt.look_deadline_ns)
		return;

	if (job->is_unit)
		irreversible_mark(policy, job);
	else
		stop_begin(policy, job, job->attempt.stop_after_look);
}

void irreversible_note_look(struct policy *policy, struct job *job, const struct observation *look)
{
	if (!job_is_live(job))
		return;

	if (look->irreversible && !job->attempt.irreversible && job->role != ROLE_UNIT) {
		irreversible_mark(policy, job);
	} else if (look->held_still && job_awaits_look(job)) {
		job->attempt.is_rewound = job->is_unit;
		stop_begin(policy, job, job->attempt.stop_after_look);
	}
}

void irreversible_note_end(struct policy *policy, struct job *job, const struct observation *ended)
{
	uint64_t *peak_bytes = &policy->irreversible_peak_bytes;

	/*
	 * A unit that has ended in any other way is gone, and only its parent could start it again.
	 */
	if (job->is_unit && !job->attempt.is_rewound)
		job->repeat = REPEAT_NEVER;

	job->attempt.irreversible |= ended->irreversible;
	if (job->attempt.irreversible)
		*peak_bytes = MAX(job->attempt.peak_bytes,
				  *peak_bytes - *peak_bytes / PEAK_DECAY_DIVISOR);
}

/* Too low a guess would now cost a job, so each is taken to need as much as the largest. */
uint64_t irreversible_need_bytes(const struct policy *policy)
{
	uint64_t need_bytes = policy->irreversible_peak_bytes;

	for_each_active_job(job, policy) {
		if (!job->attempt.irreversible && job->role == ROLE_ORDINARY)
			break;
		if (job->attempt.irreversible)
			need_bytes = MAX(need_bytes, job->attempt.peak_bytes);
	}
	return need_bytes;
}
