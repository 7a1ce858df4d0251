/* The daemon's steps: watch the room, scan when it is short, stop one victim, and wait. */
#include "daemon/policy/policy.h"

#include "daemon/policy/lines.h"
#include "daemon/policy/requeue.h"
#include "daemon/policy/stall.h"

/* Events wake the daemon. The timer finds a shortage that no event reports. */
#define IDLE_INTERVAL_NS (3 * SECOND_NS)
#define STOP_INTERVAL_NS (20 * MS_NS)

/* The wait after a scan that has changed nothing. */
#define REST_NS SECOND_NS

/* A shortage within this time of a stop counts as the same shortage coming back. */
#define RETURN_NS (600 * SECOND_NS)

/* With next to nothing available, this much full pressure shows that the OOM killer is near. */
#define STALL_PRESSURE 100

void daemon_policy_emit(struct daemon_policy *policy, const struct daemon_observation *seen,
			struct daemon_action action)
{
	action.room = seen->room;
	action.reserve_bytes = lines_reserve_bytes(policy);
	policy->actions[policy->action_count++] = action;
}

static void policy_emit_for_victim(struct daemon_policy *policy,
				   const struct daemon_observation *seen,
				   enum daemon_action_kind kind, enum daemon_reason reason)
{
	const struct daemon_state *state = &policy->state;

	daemon_policy_emit(policy, seen,
			   (struct daemon_action){ .kind = kind,
						   .reason = reason,
						   .margin_bytes = policy->config.margin_bytes,
						   .since_stop_ns = saturating_sub(
							   state->now_ns, state->stopped_ns),
						   .outcome = seen->outcome,
						   .candidate = state->victim });
}

static void policy_kill(struct daemon_policy *policy, const struct daemon_observation *seen,
			enum daemon_reason reason)
{
	struct daemon_state *state = &policy->state;

	policy_emit_for_victim(policy, seen, DAEMON_KILL, reason);
	state->phase = PHASE_KILLED;
	state->kill_reason = reason;
	state->killed_processes = seen->candidate.processes ?: state->victim.processes;
	escalation_note_kill(&state->escalation, state->now_ns, state->victim.usage_bytes);
}

static void policy_stop(struct daemon_policy *policy, const struct daemon_observation *seen,
			enum daemon_reason reason)
{
	const struct victim_choice *choice = &policy->choice;
	struct daemon_state *state = &policy->state;

	for (size_t i = 0; i < choice->runner_up_count; i++)
		daemon_policy_emit(policy, seen,
				   (struct daemon_action){ .kind = DAEMON_RUNNER_UP,
							   .candidate = choice->runners_up[i] });

	state->victim = choice->victim;
	state->reason = reason;
	state->stopped_ns = state->now_ns;
	policy_emit_for_victim(policy, seen, DAEMON_STOP, reason);
	if (policy->config.dry_run) {
		state->rest_until_ns = state->now_ns + REST_NS;
		return;
	}

	state->phase = PHASE_STOPPING;
	state->escalation =
		escalation_begin(state->now_ns, policy->config.grace_ns,
				 MAX(state->victim.usage_bytes, state->victim.mapped_bytes) +
					 policy->config.margin_bytes);
}

static void policy_take_outcome(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;
	bool is_kill = state->phase == PHASE_KILLED;

	/* At the kill line, BPF may already have killed every process. */
	if (is_kill && state->kill_reason &&
	    (seen->outcome.sent || state->kill_reason == DAEMON_KILL_LINE))
		policy_emit_for_victim(policy, seen, DAEMON_KILLED, state->kill_reason);
	if (!is_kill && seen->outcome.sent)
		policy_emit_for_victim(policy, seen, DAEMON_STOPPED, state->reason);
	if (seen->outcome.failed || (!is_kill && !seen->outcome.sent))
		policy_emit_for_victim(policy, seen, DAEMON_NOT_SENT, state->reason);
	if (is_kill)
		return;

	if (!seen->outcome.sent) {
		state->phase = PHASE_WATCHING;
		state->stopped_ns = 0;
		state->rest_until_ns = seen->outcome.failed ? state->now_ns + REST_NS : 0;
	} else if (lines_are_critical(policy, &seen->room)) {
		policy_kill(policy, seen, DAEMON_CRITICAL);
	} else if (state->victim.memory == MEMORY_SNAPSHOT) {
		policy_kill(policy, seen, DAEMON_SNAPSHOT);
	}
}

static struct victim_query policy_make_query(const struct daemon_policy *policy,
					     const struct room *room, enum daemon_reason reason)
{
	const struct daemon_state *state = &policy->state;
	uint64_t since_stop_ns = state->stopped_ns ? state->now_ns - state->stopped_ns : UINT64_MAX;
	uint64_t significant_bytes = lines_significant_bytes(&policy->config);
	uint64_t floor_bytes = lines_floor_bytes(&policy->config);
	bool is_thrashing = reason == DAEMON_THRASHING;
	bool is_stalling = is_thrashing || (room->available_bytes < floor_bytes / 2 &&
					    room->pressure >= STALL_PRESSURE);
	uint64_t lacking_bytes =
		saturating_sub(policy->config.reserve_bytes, room->available_bytes);
	bool is_out_of_room = is_thrashing || lines_reserve_bytes(policy) <= floor_bytes ||
			      (room->available_bytes <= floor_bytes && !room->swap_free_bytes);
	/* Once the reserve cannot be lowered, growth by half of what is left justifies a stop. */
	uint64_t dangerous_bytes =
		MIN(MAX(room->available_bytes / 2, MIN_GROWTH_BYTES), significant_bytes);

	return (struct victim_query){
		.table = { .total_bytes = policy->config.total_bytes,
			   .available_bytes = room->available_bytes,
			   .significant_bytes = significant_bytes,
			   .trusts_suspicion = since_stop_ns < RETURN_NS },
		.least_bytes = is_out_of_room ? dangerous_bytes : significant_bytes,
		.is_out_of_room = is_out_of_room,
		.is_thrashing = is_thrashing,
		.last_resort_bytes = is_stalling ? MAX(lacking_bytes, significant_bytes) : 0,
		.takes_process_group = policy->config.takes_process_group,
	};
}

static void policy_report_spare(struct daemon_policy *policy, const struct daemon_observation *seen,
				enum daemon_reason reason, const struct candidate *cause)
{
	daemon_policy_emit(policy, seen,
			   (struct daemon_action){
				   .kind = DAEMON_SPARE, .reason = reason, .candidate = *cause });
}

static void policy_spare(struct daemon_policy *policy, const struct daemon_observation *seen,
			 enum daemon_reason reason)
{
	enum daemon_reason objection = policy->choice.objection;
	uint64_t reserve_bytes = policy->config.reserve_bytes;
	uint64_t lacking_bytes = saturating_sub(reserve_bytes, seen->room.available_bytes);

	if (objection == DAEMON_NO_VICTIM && reason == DAEMON_RESERVE &&
	    seen->room.shmem_bytes > MAX(lacking_bytes, reserve_bytes / 2))
		objection = DAEMON_SHMEM;
	if (reason == DAEMON_THRASHING || lines_lower_reserve(policy, &seen->room))
		policy_report_spare(policy, seen, objection, &policy->choice.victim);

	policy->state.thrashing_ns = 0;
	if (lines_emergency(policy, &seen->room))
		policy->state.rest_until_ns = policy->state.now_ns + REST_NS;
}

/* A stall in a cgroup at its own limit is not the host's. That is said once for each cgroup. */
static struct room policy_discount_stall(struct daemon_policy *policy,
					 const struct daemon_observation *seen)
{
	struct candidate cause = { .kind = VICTIM_SERVICE };
	struct daemon_state *state = &policy->state;
	struct room room = seen->room;
	size_t cgroup = 0;

	room.pressure = stall_host_pressure(seen->scan, room.pressure, &cgroup);
	if (!cgroup || !state->thrashing_ns || room.pressure > policy->config.thrash_pressure)
		return room;

	state->thrashing_ns = 0;
	cause.group = seen->scan->cgroups[cgroup].id;
	scan_cgroup_path(seen->scan, cgroup, cause.cgroup);
	if (state->throttled_id != cause.group)
		policy_report_spare(policy, seen, DAEMON_OWN_LIMIT, &cause);
	state->throttled_id = cause.group;
	return room;
}

/*
 * BPF counts every page of a process's own memory. If that count does not explain the shortage, the
 * last of the room went elsewhere, as to huge pages or a balloon, and the victim's growth may have
 * ended before. The reserve then gives way once. Growth that goes on soon reaches it again.
 */
static bool policy_doubts_victim(const struct daemon_policy *policy)
{
	const struct candidate *victim = &policy->choice.victim;

	return victim->rule == RULE_GROWTH && !victim->leak_bytes &&
	       (victim->memory == MEMORY_ANONYMOUS || victim->memory == MEMORY_SHMEM) &&
	       !policy->state.lowered_bytes && lines_were_reached_uncounted(policy);
}

/* Lowers the reserve if the victim need not go yet, and returns why. */
static enum daemon_reason policy_defer_stop(struct daemon_policy *policy, const struct room *room)
{
	enum daemon_reason reason = DAEMON_NO_REASON;

	/* A job's runner may act first, because it knows better which job should go. */
	if (policy->choice.victim.kind == VICTIM_JOB && lines_yield_to_runner(policy))
		reason = DAEMON_RUNNER;
	else if (policy_doubts_victim(policy) && lines_lower_reserve(policy, room))
		reason = DAEMON_UNACCOUNTED;

	return lines_emergency(policy, room) ? DAEMON_NO_REASON : reason;
}

static void policy_choose(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct room room = policy_discount_stall(policy, seen);
	enum daemon_reason reason = lines_emergency(policy, &room), deferral;
	struct victim_query query = policy_make_query(policy, &room, reason);

	policy->state.phase = PHASE_WATCHING;
	policy->state.scanned_bytes = seen->room.available_bytes;
	if (!reason || requeue_step(policy, seen))
		return;

	victim_choose(&policy->choice, seen->scan, &query);
	if (policy->choice.objection) {
		policy_spare(policy, seen, reason);
		return;
	}

	deferral = reason == DAEMON_RESERVE ? policy_defer_stop(policy, &room) : DAEMON_NO_REASON;
	if (deferral)
		policy_report_spare(policy, seen, deferral, &policy->choice.victim);
	else
		policy_stop(policy, seen, reason);
}

/* A victim's tmpfs files outlive it. Lower the reserve, or the next small grower would pay. */
static void policy_allow_for_files(struct daemon_policy *policy,
				   const struct daemon_observation *seen)
{
	const struct candidate *victim = &policy->state.victim;

	if (MIN(victim->leaves_bytes, seen->room.shmem_bytes) > victim->usage_bytes &&
	    lines_room_bytes(policy, &seen->room) <
		    MIN(victim->leaves_bytes, lines_reserve_bytes(policy)) / 4 &&
	    lines_lower_reserve(policy, &seen->room))
		policy_report_spare(policy, seen, DAEMON_SHMEM, victim);
}

static void policy_advance_stop(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;
	enum escalation_step step =
		escalation_next(&state->escalation, state->now_ns, seen->candidate.usage_bytes);

	/* Many processes take long to exit, and may have forked. Kill again while they dwindle. */
	if (step == ESCALATION_SURVIVED && seen->candidate.processes &&
	    seen->candidate.processes < state->killed_processes) {
		policy_kill(policy, seen, DAEMON_NO_REASON);
	} else if (!seen->candidate.processes || step == ESCALATION_SURVIVED) {
		policy_emit_for_victim(policy, seen,
				       seen->candidate.processes ? DAEMON_SURVIVOR : DAEMON_GONE,
				       state->reason);
		state->phase = PHASE_WATCHING;
		policy_allow_for_files(policy, seen);

		/* The pressure is an average, so it takes a while to show the relief. */
		state->thrashing_ns = 0;
	} else if (state->phase == PHASE_KILLED) {
		return;
	} else if (step == ESCALATION_KILL_FOR_GROWTH) {
		policy_kill(policy, seen, DAEMON_KILL_LINE);
	} else if (step == ESCALATION_KILL_AFTER_GRACE || lines_are_critical(policy, &seen->room)) {
		policy_kill(policy, seen, step ? DAEMON_GRACE : DAEMON_CRITICAL);
	}
}

/* A rest ends early if the brake comes on, or if the room goes on shrinking. */
static void policy_watch(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;
	bool is_urgent =
		!policy->config.dry_run &&
		(state->paused_ns || seen->room.available_bytes < state->scanned_bytes / 8 * 7);

	state->phase = PHASE_WATCHING;
	if (!lines_emergency(policy, &seen->room) ||
	    (state->now_ns < state->rest_until_ns && !is_urgent))
		return;

	state->phase = PHASE_CHOOSING;
	daemon_policy_emit(policy, seen, (struct daemon_action){ .kind = DAEMON_SCAN });
}

static enum daemon_reason policy_brake_reason(const struct daemon_policy *policy)
{
	return policy->state.episode_ns ? DAEMON_TURNS : DAEMON_NO_REASON;
}

/* The line moves before anything is resumed, or the process would be braked again at once. */
static void policy_conclude(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;
	struct daemon_action grant = lines_grant(policy, &seen->room);
	bool is_watching = state->phase == PHASE_WATCHING;

	/* With nothing to stop, the brake would hold its process for ever. */
	if (is_watching && lines_emergency(policy, &seen->room) == DAEMON_RESERVE)
		grant.line_distance_bytes = grant.wake_bytes =
			MAX(seen->room.available_bytes / 4, MIB);
	daemon_policy_emit(policy, seen, grant);

	if (state->paused_ns && is_watching) {
		daemon_policy_emit(
			policy, seen,
			(struct daemon_action){
				.kind = DAEMON_RESUME,
				.reason = policy_brake_reason(policy),
				.paused_ns = saturating_sub(state->now_ns, state->paused_ns) });
		state->paused_ns = 0;
	}
}

static void policy_take_measurement(struct daemon_policy *policy,
				    const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;

	lines_follow(policy, seen);
	if (seen->kind == DAEMON_SAW_ROOM) {
		if (daemon_policy_is_stopping(policy))
			policy_advance_stop(policy, seen);
		if (!daemon_policy_is_stopping(policy) && !requeue_step(policy, seen))
			policy_watch(policy, seen);
	} else if (state->phase == PHASE_CHOOSING) {
		policy_choose(policy, seen);
	}
	policy_conclude(policy, seen);
}

void daemon_policy_step(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;

	policy->action_count = 0;
	state->now_ns = MAX(state->now_ns, seen->time_ns);
	switch (seen->kind) {
	case DAEMON_SAW_ROOM:
	case DAEMON_SAW_SCAN:
		policy_take_measurement(policy, seen);
		break;
	case DAEMON_SAW_BRAKE:
		state->paused_ns = state->paused_ns ?: MAX(state->now_ns, 1);
		daemon_policy_emit(policy, seen,
				   (struct daemon_action){ .kind = DAEMON_PAUSE,
							   .reason = policy_brake_reason(policy),
							   .parked = seen->parked,
							   .candidate = seen->candidate });
		break;
	case DAEMON_SAW_KILL:
		if (state->phase == PHASE_STOPPING)
			policy_kill(policy, seen, DAEMON_KILL_LINE);
		break;
	case DAEMON_SAW_SIGNALS:
		if (daemon_policy_is_stopping(policy))
			policy_take_outcome(policy, seen);
		break;
	default:
		break;
	}
}

uint64_t daemon_policy_interval_ns(const struct daemon_policy *policy)
{
	const struct daemon_state *state = &policy->state;

	if (state->phase != PHASE_WATCHING)
		return STOP_INTERVAL_NS;
	if (state->thrashing_ns || state->episode_ns || state->now_ns < state->armed_until_ns)
		return policy->config.poll_ns;

	return IDLE_INTERVAL_NS;
}

bool daemon_policy_is_stopping(const struct daemon_policy *policy)
{
	return policy->state.phase == PHASE_STOPPING || policy->state.phase == PHASE_KILLED;
}
