/* The daemon's ladder: watch, confirm with a census, stop one victim, and wait for its memory. */
#include "daemon/policy/policy.h"

#include "daemon/policy/lines.h"
#include "daemon/policy/rank.h"

/* Events do the waking. This finds what has none, such as the kernel's own memory. */
#define IDLE_INTERVAL_NS (3 * SECOND_NS)
#define STOP_INTERVAL_NS (20 * MS_NS)

/* After a census that has changed nothing, unless the brake comes on. */
#define REST_NS SECOND_NS

/* An idle process of less than this part of the reserve is not worth its life. */
#define USEFUL_DIVISOR 8

/* How far the reserve gives way to memory that no stop would free, and to a job's own runner. */
#define EXCUSED_FLOOR(reserve_bytes) ((reserve_bytes) / 4)
#define RUNNER_FLOOR(reserve_bytes) ((reserve_bytes) / 4 * 3)

static void guard_emit(struct guard_policy *policy, const struct guard_observation *seen,
		       struct guard_action action)
{
	action.room = seen->room;
	action.reserve_bytes = lines_reserve_bytes(policy);
	policy->actions[policy->action_count++] = action;
}

static void guard_emit_for_victim(struct guard_policy *policy, const struct guard_observation *seen,
				  enum guard_action_kind kind, enum guard_reason reason)
{
	const struct guard_state *state = &policy->state;

	guard_emit(policy, seen,
		   (struct guard_action){ .kind = kind,
					  .reason = reason,
					  .limit_bytes = policy->config.margin_bytes,
					  .duration_ns =
						  saturating_sub(state->now_ns, state->stopped_ns),
					  .suspect = state->victim });
}

static void guard_kill(struct guard_policy *policy, const struct guard_observation *seen,
		       enum guard_reason reason)
{
	struct guard_state *state = &policy->state;

	guard_emit_for_victim(policy, seen, GUARD_KILL, reason);
	state->phase = PHASE_KILLED;
	escalation_note_kill(&state->escalation, state->now_ns, state->victim.usage_bytes);
}

static void guard_stop(struct guard_policy *policy, const struct guard_observation *seen,
		       enum guard_reason reason)
{
	struct guard_state *state = &policy->state;

	state->victim = rank_narrow(&state->victim);
	state->reason = reason;
	state->stopped_ns = state->now_ns;
	guard_emit_for_victim(policy, seen, GUARD_STOP, reason);
	if (policy->config.dry_run) {
		state->rest_until_ns = state->now_ns + REST_NS;
		return;
	}

	state->phase = PHASE_STOPPING;
	state->escalation =
		escalation_begin(state->now_ns, policy->config.grace_ns,
				 state->victim.usage_bytes + policy->config.margin_bytes);
	if (lines_are_critical(policy, &seen->room))
		guard_kill(policy, seen, GUARD_CRITICAL);
}

static bool guard_has_found_cause(const struct guard_policy *policy)
{
	const struct suspect *best = &policy->state.victim;

	return best->pid && (best->preferred ||
			     rank_is_growing(rank_narrow(best).usage_bytes, best->growth_bytes));
}

/* Not even an excluded process is growing. */
static bool guard_is_still(const struct guard_policy *policy,
			   const struct guard_observation *census)
{
	return !guard_has_found_cause(policy) &&
	       !rank_is_growing(policy->config.reserve_bytes, census->suspect.growth_bytes);
}

/* Why stopping the best suspect would not help, if so. */
static enum guard_reason guard_objection(const struct guard_policy *policy,
					 const struct guard_observation *census,
					 enum guard_reason reason)
{
	const struct suspect *best = &policy->state.victim;
	uint64_t reserve_bytes = policy->config.reserve_bytes;
	uint64_t lacking_bytes = saturating_sub(reserve_bytes, census->room.available_bytes);

	if (guard_has_found_cause(policy))
		return GUARD_NO_REASON;
	if (reason == GUARD_RESERVE && guard_is_still(policy, census) &&
	    census->room.shmem_bytes > MAX(lacking_bytes, reserve_bytes / 2))
		return GUARD_SHMEM;

	return best->pid && rank_narrow(best).usage_bytes >= reserve_bytes / USEFUL_DIVISOR ?
		       GUARD_NO_REASON :
		       GUARD_NO_VICTIM;
}

static void guard_choose(struct guard_policy *policy, const struct guard_observation *census)
{
	enum guard_reason reason = lines_emergency(policy, &census->room);
	enum guard_reason objection = guard_objection(policy, census, reason);
	uint64_t reserve_bytes = policy->config.reserve_bytes;
	struct guard_state *state = &policy->state;

	state->phase = PHASE_WATCHING;
	if (!reason)
		return;

	/* With no growth there is no hurry, and a process that is exiting may yet end the shortage.
	 */
	if (reason == GUARD_RESERVE && guard_is_still(policy, census) &&
	    state->now_ns < state->short_ns + REST_NS) {
		state->rest_until_ns = state->now_ns + policy->config.poll_ns;
		return;
	}

	/* A runner's own line may lie at the reserve too, and it knows which of its jobs should go.
	 */
	if (!objection && reason == GUARD_RESERVE && state->victim.unit == UNIT_JOB &&
	    lines_excuse(policy, &census->room, RUNNER_FLOOR(reserve_bytes)) &&
	    !lines_emergency(policy, &census->room)) {
		guard_emit_for_victim(policy, census, GUARD_SPARE, GUARD_RUNNER);
	} else if (!objection) {
		guard_stop(policy, census, reason);
	} else {
		if (reason == GUARD_THRASHING ||
		    lines_excuse(policy, &census->room, EXCUSED_FLOOR(reserve_bytes)))
			guard_emit_for_victim(policy, census, GUARD_SPARE, objection);
		state->thrashing_ns = 0;
		if (lines_emergency(policy, &census->room))
			state->rest_until_ns = state->now_ns + REST_NS;
	}
}

/*
 * If the victim's files in tmpfs have outlived it, the shortage is still its doing. Whoever else
 * has grown lately must not pay for that.
 */
static void guard_excuse_remains(struct guard_policy *policy, const struct guard_observation *seen)
{
	const struct suspect *victim = &policy->state.victim;

	if (victim->own_shmem_bytes > victim->own_usage_bytes / 2 &&
	    lines_room_bytes(policy, &seen->room) <
		    MIN(victim->own_shmem_bytes, lines_reserve_bytes(policy)) / 4 &&
	    lines_excuse(policy, &seen->room, EXCUSED_FLOOR(policy->config.reserve_bytes)))
		guard_emit_for_victim(policy, seen, GUARD_SPARE, GUARD_SHMEM);
}

static void guard_advance_stop(struct guard_policy *policy, const struct guard_observation *seen)
{
	struct guard_state *state = &policy->state;
	enum escalation_step step =
		escalation_next(&state->escalation, state->now_ns, seen->suspect.usage_bytes);

	if (!seen->suspect.processes || step == ESCALATION_SURVIVED) {
		guard_emit_for_victim(policy, seen,
				      seen->suspect.processes ? GUARD_SURVIVOR : GUARD_GONE,
				      state->reason);
		state->phase = PHASE_WATCHING;
		guard_excuse_remains(policy, seen);

		/* The pressure is an average, which takes a while to show the relief. */
		state->thrashing_ns = 0;
		state->short_ns = state->now_ns;
	} else if (state->phase == PHASE_KILLED) {
		return;
	} else if (step == ESCALATION_KILL_FOR_GROWTH) {
		guard_kill(policy, seen, GUARD_KILL_LINE);
	} else if (step == ESCALATION_KILL_AFTER_GRACE || lines_are_critical(policy, &seen->room)) {
		guard_kill(policy, seen, step ? GUARD_GRACE : GUARD_CRITICAL);
	}
}

static void guard_watch(struct guard_policy *policy, const struct guard_observation *seen)
{
	struct guard_state *state = &policy->state;

	if (!lines_emergency(policy, &seen->room) ||
	    (state->now_ns < state->rest_until_ns && !state->paused_ns))
		return;

	state->phase = PHASE_CHOOSING;
	state->victim = (struct suspect){ 0 };
	guard_emit(policy, seen, (struct guard_action){ .kind = GUARD_CENSUS });
}

/* The line is moved before anything is resumed, or that would only be braked again. */
static void guard_conclude(struct guard_policy *policy, const struct guard_observation *seen)
{
	struct guard_state *state = &policy->state;
	struct guard_action grant = lines_grant(policy, &seen->room);
	bool watching = state->phase == PHASE_WATCHING;

	/* With nothing to stop, a brake would hold its process for ever. */
	if (watching && lines_emergency(policy, &seen->room) == GUARD_RESERVE)
		grant.limit_bytes = grant.wake_bytes = MAX(seen->room.available_bytes / 4, MIB);
	guard_emit(policy, seen, grant);

	if (state->paused_ns && watching) {
		guard_emit(policy, seen,
			   (struct guard_action){ .kind = GUARD_RESUME,
						  .duration_ns = saturating_sub(
							  state->now_ns, state->paused_ns) });
		state->paused_ns = 0;
	}
}

static void guard_consider(struct guard_policy *policy, const struct suspect *suspect)
{
	struct suspect *best = &policy->state.victim;
	uint64_t total_bytes = policy->config.total_bytes;

	if (policy->state.phase == PHASE_CHOOSING &&
	    (!best->pid || rank_score(suspect, total_bytes) > rank_score(best, total_bytes)))
		*best = *suspect;
}

void guard_policy_step(struct guard_policy *policy, const struct guard_observation *seen)
{
	struct guard_state *state = &policy->state;

	policy->action_count = 0;
	state->now_ns = MAX(state->now_ns, seen->time_ns);
	if (seen->kind == GUARD_SAW_SUSPECT) {
		guard_consider(policy, &seen->suspect);
		return;
	}
	if (seen->kind == GUARD_SAW_KILL) {
		if (state->phase == PHASE_STOPPING)
			guard_kill(policy, seen, GUARD_KILL_LINE);
		return;
	}
	if (seen->kind == GUARD_SAW_BRAKE) {
		state->paused_ns = state->paused_ns ?: MAX(state->now_ns, 1);
		guard_emit(policy, seen,
			   (struct guard_action){ .kind = GUARD_PAUSE, .suspect = seen->suspect });
		return;
	}

	lines_follow(policy, seen);
	if (seen->kind == GUARD_SAW_ROOM) {
		if (guard_policy_victim(policy))
			guard_advance_stop(policy, seen);
		if (!guard_policy_victim(policy)) {
			state->phase = PHASE_WATCHING;
			guard_watch(policy, seen);
		}
	} else if (state->phase == PHASE_CHOOSING) {
		guard_choose(policy, seen);
	}
	guard_conclude(policy, seen);
}

uint64_t guard_policy_interval_ns(const struct guard_policy *policy)
{
	const struct guard_state *state = &policy->state;

	if (state->phase != PHASE_WATCHING)
		return STOP_INTERVAL_NS;
	if (state->thrashing_ns || state->now_ns < state->armed_until_ns)
		return policy->config.poll_ns;

	return IDLE_INTERVAL_NS;
}

const struct suspect *guard_policy_victim(const struct guard_policy *policy)
{
	enum guard_phase phase = policy->state.phase;

	return phase == PHASE_STOPPING || phase == PHASE_KILLED ? &policy->state.victim : NULL;
}
