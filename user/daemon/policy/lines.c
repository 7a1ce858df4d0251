#include "daemon/policy/lines.h"

#include "rules/projection.h"

/* BPF's count and the kernel's never quite agree. Less room than this counts as none. */
#define NOISE_BYTES MIB

/* Growth by this part of the room wakes the daemon, so it measures more often near the line. */
#define WAKE_DIVISOR 4

#define ARMED_NS SECOND_NS

uint64_t lines_reserve_bytes(const struct daemon_policy *policy)
{
	return saturating_sub(policy->config.reserve_bytes, policy->state.lowered_bytes);
}

uint64_t lines_floor_bytes(const struct daemon_config *config)
{
	return MIN(config->reserve_bytes / 4, config->total_bytes / 32);
}

uint64_t lines_significant_bytes(const struct daemon_config *config)
{
	return MAX(MIN(config->reserve_bytes / 2, config->total_bytes / 16), MIN_GROWTH_BYTES);
}

/* A lowered reserve lowers the other lines in proportion. */
static uint64_t lines_scale(const struct daemon_policy *policy, uint64_t bytes)
{
	if (!policy->state.lowered_bytes)
		return bytes;

	return (uint64_t)((double)bytes * (double)lines_reserve_bytes(policy) /
			  (double)MAX(policy->config.reserve_bytes, 1));
}

static uint64_t lines_swap_bytes(const struct daemon_policy *policy, const struct room *room,
				 uint64_t bytes, uint64_t part)
{
	double part_bytes =
		(double)room->swap_total_bytes * (double)MIN(part, LINES_WHOLE) / LINES_WHOLE;

	/* With -s 100, swap is never a reason to wait. */
	if (part >= LINES_WHOLE && bytes >= room->swap_total_bytes)
		return UINT64_MAX;

	return lines_scale(policy, MIN(bytes, (uint64_t)part_bytes));
}

uint64_t lines_room_bytes(const struct daemon_policy *policy, const struct room *room)
{
	const struct daemon_config *config = &policy->config;

	return saturating_sub(room->available_bytes, lines_reserve_bytes(policy)) +
	       saturating_sub(room->swap_free_bytes,
			      lines_swap_bytes(policy, room, config->swap_reserve_bytes,
					       config->swap_reserve_part));
}

bool lines_are_critical(const struct daemon_policy *policy, const struct room *room)
{
	const struct daemon_config *config = &policy->config;

	/* The same allowance as for the reserve, in case the two lines are equal. */
	return room->available_bytes <
		       lines_scale(policy, config->kill_reserve_bytes) + NOISE_BYTES &&
	       room->swap_free_bytes <= lines_swap_bytes(policy, room,
							 config->kill_swap_reserve_bytes,
							 config->kill_swap_reserve_part);
}

static uint64_t lines_window_poll_bytes(const struct daemon_policy *policy)
{
	const struct daemon_state *state = &policy->state;
	double polls = (double)(state->now_ns - state->window_ns) / (double)policy->config.poll_ns;

	/* One step in a few microseconds would give an absurd rate. */
	return (uint64_t)((double)state->window_bytes / MAX(polls, 0.1));
}

void lines_follow(struct daemon_policy *policy, const struct daemon_observation *seen)
{
	const struct daemon_config *config = &policy->config;
	struct daemon_state *state = &policy->state;
	const struct room *room = &seen->room;
	bool thrashing = config->thrash_pressure && room->pressure > config->thrash_pressure &&
			 room->available_bytes < config->thrash_available_bytes;

	state->window_bytes = MIN(state->window_bytes + seen->grown_bytes, config->total_bytes);
	if (state->now_ns - state->window_ns >= config->poll_ns) {
		state->last_poll_bytes = lines_window_poll_bytes(policy);
		state->window_ns = state->now_ns;
		state->window_bytes = 0;
	}

	state->thrashing_ns = thrashing ? state->thrashing_ns ?: MAX(state->now_ns, 1) : 0;
	state->lowered_bytes = MIN(state->lowered_bytes, saturating_sub(config->reserve_bytes,
									room->available_bytes / 2));
	if (room->available_bytes >= config->reserve_bytes + lines_significant_bytes(config))
		state->lowered_bytes = 0;

	state->short_ns = lines_room_bytes(policy, room) < NOISE_BYTES ?
				  state->short_ns ?: MAX(state->now_ns, 1) :
				  0;

	/* Over a shorter distance, the jitter of MemAvailable would look like uncounted growth. */
	state->counted_bytes = MIN(state->counted_bytes + seen->grown_bytes, config->total_bytes);
	if (room->available_bytes >= config->reserve_bytes + lines_significant_bytes(config) / 2) {
		state->last_room_bytes = room->available_bytes - config->reserve_bytes;
		state->counted_bytes = 0;
	}
}

bool lines_were_reached_uncounted(const struct daemon_policy *policy)
{
	const struct daemon_state *state = &policy->state;

	return state->counted_bytes < state->last_room_bytes / 2;
}

enum daemon_reason lines_emergency(const struct daemon_policy *policy, const struct room *room)
{
	const struct daemon_state *state = &policy->state;

	if (lines_room_bytes(policy, room) < NOISE_BYTES)
		return DAEMON_RESERVE;
	if (state->thrashing_ns &&
	    saturating_sub(state->now_ns, state->thrashing_ns) >= policy->config.thrash_ns)
		return DAEMON_THRASHING;

	return DAEMON_NO_REASON;
}

static bool lines_lower_to(struct daemon_policy *policy, uint64_t lower_bytes)
{
	if (lower_bytes >= lines_reserve_bytes(policy))
		return false;

	policy->state.lowered_bytes = policy->config.reserve_bytes - lower_bytes;
	return true;
}

bool lines_lower_reserve(struct daemon_policy *policy, const struct room *room)
{
	uint64_t reserve_bytes = lines_reserve_bytes(policy);
	/* A host that swaps has next to nothing available. Its swap line falls with the reserve. */
	uint64_t level_bytes = room->swap_free_bytes > room->available_bytes ?
				       reserve_bytes :
				       MIN(room->available_bytes, reserve_bytes);
	uint64_t step_bytes = MIN(level_bytes / 4, lines_significant_bytes(&policy->config) / 2);

	return lines_lower_to(policy,
			      MAX(level_bytes - step_bytes, lines_floor_bytes(&policy->config)));
}

bool lines_yield_to_runner(struct daemon_policy *policy)
{
	return lines_lower_to(policy, policy->config.reserve_bytes / 4 * 3);
}

struct daemon_action lines_grant(struct daemon_policy *policy, const struct room *room)
{
	struct daemon_state *state = &policy->state;
	uint64_t room_bytes = lines_room_bytes(policy, room);
	uint64_t poll_bytes = MAX(state->last_poll_bytes, lines_window_poll_bytes(policy));

	/* Arm early, or the step that wakes the daemon could cross the line unbraked. */
	if (POLLS_AHEAD * poll_bytes + NOISE_BYTES > room_bytes)
		state->armed_until_ns = state->now_ns + ARMED_NS;

	return (struct daemon_action){
		.kind = DAEMON_GRANT,
		.reason = state->now_ns < state->armed_until_ns ? DAEMON_PROJECTION :
								  DAEMON_NO_REASON,
		.line_distance_bytes = room_bytes,
		.wake_bytes = MAX(room_bytes / WAKE_DIVISOR, NOISE_BYTES),
	};
}
