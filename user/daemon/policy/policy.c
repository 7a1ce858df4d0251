/* The daemon's ladder: watch, confirm with a scan, stop one victim, and wait for its memory. */
#include "daemon/policy/policy.h"

#include "daemon/policy/lines.h"
#include "daemon/policy/rank.h"

/* Events do the waking. This finds what has none, such as the kernel's own memory. */
#define IDLE_INTERVAL_NS (3 * SECOND_NS)
#define STOP_INTERVAL_NS (20 * MS_NS)

/* After a scan that has changed nothing, unless the brake comes on. */
#define REST_NS SECOND_NS

/* An idle process of less than this part of the reserve is not worth its life. */
#define USEFUL_DIVISOR 8

/* How far the reserve gives way to memory that no stop would free, and to a job's own runner. */
#define EXCUSED_FLOOR(reserve_bytes) ((reserve_bytes) / 4)
#define RUNNER_FLOOR(reserve_bytes) ((reserve_bytes) / 4 * 3)

static void daemon_emit(struct daemon_policy *policy, const struct daemon_observation *seen,
			struct daemon_action action)
{
	action.room = seen->room;
	action.reserve_bytes = lines_reserve_bytes(policy);
	policy->actions[policy->action_count++] = action;
}

static void daemon_emit_for_victim(struct daemon_policy *policy,
				   const struct daemon_observation *seen,
				   enum daemon_action_kind kind, enum daemon_reason reason)
{
	const struct daemon_state *state = &policy->state;

	daemon_emit(policy, seen,
		    (struct daemon_action){
			    .kind = kind,
			    .reason = reason,
			    .limit_bytes = policy->config.margin_bytes,
			    .duration_ns = saturating_sub(state->now_ns, state->stopped_ns),
			    .candidate = state->victim });
}

static void daemon_kill(struct daemon_policy *policy, const struct daemon_observation *seen,
			enum daemon_reason reason)
{
	struct daemon_state *state = &policy->state;

	daemon_emit_for_victim(policy, seen, DAEMON_KILL, reason);
	state->phase = PHASE_KILLED;
	escalation_note_kill(&state->escalation, state->now_ns, state->victim.usage_bytes);
}

static void daemon_stop(struct daemon_policy *policy, const struct daemon_observation *seen,
			enum daemon_reason reason)
{
	struct daemon_state *state = &policy->state;

	state->victim = rank_narrow(&state->victim);
	state->reason = reason;
	state->stopped_ns = state->now_ns;
	daemon_emit_for_victim(policy, seen, DAEMON_STOP, reason);
	if (policy->config.dry_run) {
		state->rest_until_ns = state->now_ns + REST_NS;
		return;
	}

	state->phase = PHASE_STOPPING;
	state->escalation =
		escalation_begin(state->now_ns, policy->config.grace_ns,
				 state->victim.usage_bytes + policy->config.margin_bytes);
	if (lines_are_critical(policy, &seen->room))
		daemon_kill(policy, seen, DAEMON_CRITICAL);
}

static bool daemon_has_found_cause(const struct daemon_policy *policy)
{
	const struct candidate *best = &policy->state.victim;

	return best->pid && (best->preferred ||
			     rank_is_growing(rank_narrow(best).usage_bytes, best->growth_bytes));
}

/* Not even an excluded process is growing. */
static bool daemon_is_still(const struct daemon_policy *policy,
			    const struct daemon_observation *scan)
{
	return !daemon_has_found_cause(policy) &&
	       !rank_is_growing(policy->config.reserve_bytes, scan->candidate.growth_bytes);
}

/* Why stopping the best candidate would not help, if so. */
static enum daemon_reason daemon_objection(const struct daemon_policy *policy,
					   const struct daemon_observation *scan,
					   enum daemon_reason reason)
{
	const struct candidate *best = &policy->state.victim;
	uint64_t reserve_bytes = policy->config.reserve_bytes;
	uint64_t lacking_bytes = saturating_sub(reserve_bytes, scan->room.available_bytes);

	if (daemon_has_found_cause(policy))
		return DAEMON_NO_REASON;
	if (reason == DAEMON_RESERVE && daemon_is_still(policy, scan) &&
	    scan->room.shmem_bytes > MAX(lacking_bytes, reserve_bytes / 2))
		return DAEMON_SHMEM;

	return best->pid && rank_narrow(best).usage_bytes >= reserve_bytes / USEFUL_DIVISOR ?
		       DAEMON_NO_REASON :
		       DAEMON_NO_VICTIM;
}

static void daemon_choose(struct daemon_policy *policy, const struct daemon_observation *scan)
{
	enum daemon_reason reason = lines_emergency(policy, &scan->room);
	enum daemon_reason objection = daemon_objection(policy, scan, reason);
	uint64_t reserve_bytes = policy->config.reserve_bytes;
	struct daemon_state *state = &policy->state;

	state->phase = PHASE_WATCHING;
	if (!reason)
		return;

	/* With no growth there is no hurry, and a process that is exiting may yet end the shortage.
	 */
	if (reason == DAEMON_RESERVE && daemon_is_still(policy, scan) &&
	    state->now_ns < state->short_ns + REST_NS) {
		state->rest_until_ns = state->now_ns + policy->config.poll_ns;
		return;
	}

	/* A runner's own line may lie at the reserve too, and it knows which of its jobs should go.
	 */
	if (!objection && reason == DAEMON_RESERVE && state->victim.unit == VICTIM_JOB &&
	    lines_excuse(policy, &scan->room, RUNNER_FLOOR(reserve_bytes)) &&
	    !lines_emergency(policy, &scan->room)) {
		daemon_emit_for_victim(policy, scan, DAEMON_SPARE, DAEMON_RUNNER);
	} else if (!objection) {
		daemon_stop(policy, scan, reason);
	} else {
		if (reason == DAEMON_THRASHING ||
		    lines_excuse(policy, &scan->room, EXCUSED_FLOOR(reserve_bytes)))
			daemon_emit_for_victim(policy, scan, DAEMON_SPARE, objection);
		state->thrashing_ns = 0;
		if (lines_emergency(policy, &scan->room))
			state->rest_until_ns = state->now_ns + REST_NS;
	}
}

/*
 * If the victim's files in tmpfs have outlived it, the shortage is still its doing. Whoever else
 * has grown lately must not pay for that.
 */
static void daemon_excuse_remains(struct daemon_policy *policy,
				  const struct daemon_observation *seen)
{
	const struct candidate *victim = &policy->state.victim;

	if (victim->own_shmem_bytes > victim->own_usage_bytes / 2 &&
	    lines_room_bytes(policy, &seen->room) <
		    MIN(victim->own_shmem_bytes, lines_reserve_bytes(policy)) / 4 &&
	    lines_excuse(policy, &seen->room, EXCUSED_FLOOR(policy->config.reserve_bytes)))
		daemon_emit_for_victim(policy, seen, DAEMON_SPARE, DAEMON_SHMEM);
}

static void daemon_advance_stop(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;
	enum escalation_step step =
		escalation_next(&state->escalation, state->now_ns, seen->candidate.usage_bytes);

	if (!seen->candidate.processes || step == ESCALATION_SURVIVED) {
		daemon_emit_for_victim(policy, seen,
				       seen->candidate.processes ? DAEMON_SURVIVOR : DAEMON_GONE,
				       state->reason);
		state->phase = PHASE_WATCHING;
		daemon_excuse_remains(policy, seen);

		/* The pressure is an average, which takes a while to show the relief. */
		state->thrashing_ns = 0;
		state->short_ns = state->now_ns;
	} else if (state->phase == PHASE_KILLED) {
		return;
	} else if (step == ESCALATION_KILL_FOR_GROWTH) {
		daemon_kill(policy, seen, DAEMON_KILL_LINE);
	} else if (step == ESCALATION_KILL_AFTER_GRACE || lines_are_critical(policy, &seen->room)) {
		daemon_kill(policy, seen, step ? DAEMON_GRACE : DAEMON_CRITICAL);
	}
}

static void daemon_watch(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;

	if (!lines_emergency(policy, &seen->room) ||
	    (state->now_ns < state->rest_until_ns && !state->paused_ns))
		return;

	state->phase = PHASE_CHOOSING;
	state->victim = (struct candidate){ 0 };
	daemon_emit(policy, seen, (struct daemon_action){ .kind = DAEMON_SCAN });
}

/* The line is moved before anything is resumed, or that would only be braked again. */
static void daemon_conclude(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;
	struct daemon_action grant = lines_grant(policy, &seen->room);
	bool watching = state->phase == PHASE_WATCHING;

	/* With nothing to stop, a brake would hold its process for ever. */
	if (watching && lines_emergency(policy, &seen->room) == DAEMON_RESERVE)
		grant.limit_bytes = grant.wake_bytes = MAX(seen->room.available_bytes / 4, MIB);
	daemon_emit(policy, seen, grant);

	if (state->paused_ns && watching) {
		daemon_emit(policy, seen,
			    (struct daemon_action){ .kind = DAEMON_RESUME,
						    .duration_ns = saturating_sub(
							    state->now_ns, state->paused_ns) });
		state->paused_ns = 0;
	}
}

static void daemon_consider(struct daemon_policy *policy, const struct candidate *candidate)
{
	struct candidate *best = &policy->state.victim;
	uint64_t total_bytes = policy->config.total_bytes;

	if (policy->state.phase == PHASE_CHOOSING &&
	    (!best->pid || rank_score(candidate, total_bytes) > rank_score(best, total_bytes)))
		*best = *candidate;
}

void daemon_policy_step(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;

	policy->action_count = 0;
	state->now_ns = MAX(state->now_ns, seen->time_ns);
	if (seen->kind == DAEMON_SAW_CANDIDATE) {
		daemon_consider(policy, &seen->candidate);
		return;
	}
	if (seen->kind == DAEMON_SAW_KILL) {
		if (state->phase == PHASE_STOPPING)
			daemon_kill(policy, seen, DAEMON_KILL_LINE);
		return;
	}
	if (seen->kind == DAEMON_SAW_BRAKE) {
		state->paused_ns = state->paused_ns ?: MAX(state->now_ns, 1);
		daemon_emit(policy, seen,
			    (struct daemon_action){ .kind = DAEMON_PAUSE,
						    .candidate = seen->candidate });
		return;
	}

	lines_follow(policy, seen);
	if (seen->kind == DAEMON_SAW_ROOM) {
		if (daemon_policy_victim(policy))
			daemon_advance_stop(policy, seen);
		if (!daemon_policy_victim(policy)) {
			state->phase = PHASE_WATCHING;
			daemon_watch(policy, seen);
		}
	} else if (state->phase == PHASE_CHOOSING) {
		daemon_choose(policy, seen);
	}
	daemon_conclude(policy, seen);
}

uint64_t daemon_policy_interval_ns(const struct daemon_policy *policy)
{
	const struct daemon_state *state = &policy->state;

	if (state->phase != PHASE_WATCHING)
		return STOP_INTERVAL_NS;
	if (state->thrashing_ns || state->now_ns < state->armed_until_ns)
		return policy->config.poll_ns;

	return IDLE_INTERVAL_NS;
}

const struct candidate *daemon_policy_victim(const struct daemon_policy *policy)
{
	enum daemon_phase phase = policy->state.phase;

	return phase == PHASE_STOPPING || phase == PHASE_KILLED ? &policy->state.victim : NULL;
}
