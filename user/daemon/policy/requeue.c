#include "daemon/policy/requeue.h"

#include "daemon/policy/lines.h"

/* Each time, compilers with this part of all their memory yield. So a few rounds are enough. */
#define YIELD_DIVISOR 3

/* A rewind reads the compiler's files, and so can hang. */
#define REWIND_WAIT_NS (10 * SECOND_NS)

/* An episode ends when nothing has had to wait for this long. */
#define CALM_NS (5 * SECOND_NS)

static bool requeue_begin(struct daemon_policy *policy, const struct daemon_observation *seen,
			  enum daemon_reason reason)
{
	if (!policy->config.requeues || policy->config.dry_run || seen->kind != DAEMON_SAW_SCAN ||
	    !reason || !seen->compilers.may_yield ||
	    seen->compilers.usage_bytes < lines_significant_bytes(&policy->config))
		return false;

	policy->state.episode_ns = MAX(policy->state.now_ns, 1);
	daemon_policy_emit(policy, seen,
			   (struct daemon_action){ .kind = DAEMON_REQUEUE,
						   .reason = reason,
						   .candidate = seen->candidate });
	return true;
}

/* Paused compilers keep their memory, so the one that runs may have the reserve to finish in. */
static bool requeue_make_room(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;

	state->waited_ns = state->now_ns;
	if (!seen->compilers.may_yield)
		return seen->compilers.paused && lines_lower_reserve(policy, &seen->room);

	state->phase = PHASE_REWINDING;
	state->yielded_ns = state->now_ns;
	state->thrashing_ns = 0;
	daemon_policy_emit(policy, seen,
			   (struct daemon_action){ .kind = DAEMON_YIELD,
						   .compiler_bytes = seen->compilers.usage_bytes /
								     YIELD_DIVISOR });
	return true;
}

/* Swap does not count as room here, or the host would thrash again. */
static void requeue_give_turns(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	const struct compiler_summary *compilers = &seen->compilers;
	struct daemon_state *state = &policy->state;
	uint64_t spare_bytes = saturating_sub(
		seen->room.available_bytes, policy->config.reserve_bytes + compilers->ahead_bytes);
	bool has_room = compilers->next_bytes <= spare_bytes;

	if (compilers->waiting && !has_room)
		state->waited_ns = state->now_ns;
	if (compilers->waiting && (has_room || !compilers->working))
		daemon_policy_emit(policy, seen,
				   (struct daemon_action){ .kind = DAEMON_ADMIT,
							   .compiler_bytes = spare_bytes });
}

static void requeue_end(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	struct daemon_state *state = &policy->state;

	daemon_policy_emit(policy, seen,
			   (struct daemon_action){ .kind = DAEMON_REQUEUED,
						   .cost = seen->compilers.cost,
						   .episode_ns = saturating_sub(
							   state->waited_ns, state->episode_ns) });
	state->episode_ns = 0;
}

bool requeue_step(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	enum daemon_reason reason = lines_emergency(policy, &seen->room);
	struct daemon_state *state = &policy->state;

	if (!state->episode_ns && !requeue_begin(policy, seen, reason))
		return false;
	if (state->phase == PHASE_REWINDING && seen->compilers.rewinding &&
	    state->now_ns < state->yielded_ns + REWIND_WAIT_NS)
		return true;

	if (seen->kind == DAEMON_SAW_ROOM)
		state->phase = PHASE_WATCHING;
	if (!policy->config.requeues || (!reason && state->now_ns >= state->waited_ns + CALM_NS))
		requeue_end(policy, seen);
	else if (reason)
		return requeue_make_room(policy, seen);
	else
		requeue_give_turns(policy, seen);
	return false;
}
