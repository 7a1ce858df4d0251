/*
 * A unit is a process that the root has started, and that has grown large enough to be a job of its
 * own. So it is running already when it is submitted. One that can be rewound is an ordinary job:
 * the look before a stop is the rewind itself. Any other is pinned, with ROLE_UNIT.
 */
#include "engine/policy/state.h"

/* The mean of the peaks follows roughly this many of the latest units. */
#define AVERAGED_UNITS 8

/* From now on the unit is only paused, and compilers yield to it. */
void units_pin(struct policy *policy, struct job *job)
{
	job->role = ROLE_UNIT;
	job->repeat = REPEAT_NEVER;
	job->company = COMPANY_ANY;
	job->reservation_bytes = job->wanted_bytes = 0;
	job->attempt.look_deadline_ns = 0;
	job_move_ahead(policy, job);
}

/* A rewind would orphan the child, and the child's result is what the ancestor waits for. */
static void units_note_child(struct policy *policy, struct job *ancestor)
{
	ancestor->is_spawner |= ++ancestor->children > 1;
	if (job_can_repeat(ancestor) && job_is_live(ancestor) && !job_awaits_look(ancestor))
		units_pin(policy, ancestor);
}

/* A compiler that admission would not have started is rewound at once, while that costs little. */
void units_begin(struct policy *policy, struct job *job)
{
	struct job *ancestor = job_find(policy, job->ancestor_id);
	struct action hold = { 0 };

	if (ancestor)
		units_note_child(policy, ancestor);
	if (job_can_repeat(job))
		hold = admission_check_newcomer(policy, job);

	admission_start(policy, job);
	if (hold.reason)
		irreversible_stop_after_look(policy, job,
					     (struct action){ .reason = REASON_RESERVATION,
							      .usage_bytes = hold.usage_bytes,
							      .limit_bytes = hold.limit_bytes });
}

/* Call when a pinned unit has ended, or has freed what it needed for one task. */
void units_note_peak(struct policy *policy, const struct job *job, uint64_t peak_bytes)
{
	struct learned *learned = &policy->learned;

	if (job->role != ROLE_UNIT || job->is_spawner)
		return;

	learned->units = MIN(learned->units + 1, AVERAGED_UNITS);
	learned->unit_peak_bytes =
		(learned->unit_peak_bytes * (learned->units - 1) + peak_bytes) / learned->units;
}

/* A parked thread handles no signal, and its parent will not wait long for it to clean up. */
void units_note_signal(struct policy *policy, uint64_t id)
{
	for_each_active_job(job, policy) {
		if (job->is_unit && (!id || job->id == id))
			job->attempt.handler_bytes = job->attempt.usage_bytes + HANDLER_BYTES;
	}
}

/*
 * What the root has left running would be at least this much further on without highwater. While
 * all of it waits, its time stands still.
 */
uint64_t units_least_wait_ns(const struct policy *policy)
{
	uint64_t least_ns = UINT64_MAX;
	bool any_waits = false;

	for_each_job(job, policy) {
		if (job->is_unit && job->state == JOB_RUNNING)
			least_ns = MIN(least_ns, policy->now_ns - job->submitted_ns -
							 job_running_ns(policy, job));
		any_waits |= job->is_unit && job->state != JOB_RUNNING;
	}
	return least_ns < UINT64_MAX ? least_ns : any_waits ? policy->config.max_wait_ns : 0;
}
