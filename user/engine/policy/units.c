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

	learned->unit_most_bytes = MAX(learned->unit_most_bytes, peak_bytes);
	learned->units = MIN(learned->units + 1, AVERAGED_UNITS);
	learned->unit_peak_bytes =
		(learned->unit_peak_bytes * (learned->units - 1) + peak_bytes) / learned->units;
}

/* A parked thread handles no signal, and its parent will not wait long for it to clean up. */
void units_note_signal(struct policy *policy, uint64_t id)
{
	policy->was_signalled |= !id;
	for_each_active_job(job, policy) {
		if (job->is_unit && (!id || job->id == id))
			job->attempt.handler_bytes = job->attempt.usage_bytes + HANDLER_BYTES;
	}
}

/* A server that the root has left behind is idle, but a worker is not. */
void units_note_poll(struct policy *policy, const struct observation *poll)
{
	if (units_root_has_exited(policy) && !poll->idle && !poll->spinning)
		policy->leftovers_worked_ns += policy->now_ns - policy->polled_ns;
}

bool units_root_has_exited(const struct policy *policy)
{
	return policy->oldest && policy->oldest->role == ROLE_ROOT &&
	       policy->oldest->attempt.leftovers_ns;
}

/*
 * How much longer than --grace the root's leftovers get. Without highwater they might have ended
 * before the root, so the time in which they work or are held back does not count, unless the user
 * has asked the run to end.
 */
uint64_t units_extra_grace_ns(const struct policy *policy)
{
	uint64_t waited_ns = 0;

	if (policy->was_signalled)
		return 0;

	for_each_job(job, policy) {
		if (job->state != JOB_RUNNING)
			waited_ns = MAX(waited_ns, policy->config.max_wait_ns);
		else if (job->role != ROLE_ROOT)
			waited_ns = MAX(waited_ns, policy->now_ns - job->submitted_ns -
							   job_running_ns(policy, job));
	}
	return waited_ns + MIN(policy->leftovers_worked_ns, policy->config.max_wait_ns);
}
