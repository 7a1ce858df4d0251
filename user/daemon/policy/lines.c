#include "daemon/policy/lines.h"

#include "rules/projection.h"

/* BPF's count and the kernel's never quite agree. Less room than this is none. */
#define NOISE_BYTES MIB

/* Growth wakes the daemon after this part of the room, so it measures more often as the line nears.
 */
#define WAKE_DIVISOR 4

#define ARMED_NS SECOND_NS

uint64_t lines_reserve_bytes(const struct daemon_policy *policy)
{
	return saturating_sub(policy->config.reserve_bytes, policy->state.excused_bytes);
}

/* What is excused lowers the other lines in proportion. */
static uint64_t lines_scale(const struct daemon_policy *policy, uint64_t bytes)
{
	if (!policy->state.excused_bytes)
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

	/* Where the two lines are one, the noise that counts as reaching the first counts for both.
	 */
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

	/* One step over a few microseconds is no rate. */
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
	state->excused_bytes = MIN(state->excused_bytes, saturating_sub(config->reserve_bytes,
									room->available_bytes / 2));
	state->short_ns = lines_room_bytes(policy, room) < NOISE_BYTES ?
				  state->short_ns ?: MAX(state->now_ns, 1) :
				  0;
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

bool lines_excuse(struct daemon_policy *policy, const struct room *room, uint64_t floor_bytes)
{
	uint64_t reserve_bytes = lines_reserve_bytes(policy);
	uint64_t lower_bytes = MAX(MIN(room->available_bytes, reserve_bytes) / 4 * 3, floor_bytes);

	if (lower_bytes >= reserve_bytes)
		return false;

	policy->state.excused_bytes = policy->config.reserve_bytes - lower_bytes;
	return true;
}

struct daemon_action lines_grant(struct daemon_policy *policy, const struct room *room)
{
	struct daemon_state *state = &policy->state;
	uint64_t room_bytes = lines_room_bytes(policy, room);
	uint64_t poll_bytes = MAX(state->last_poll_bytes, lines_window_poll_bytes(policy));

	/* The step that wakes the daemon must not also be the one that crosses the line unbraked.
	 */
	if (POLLS_AHEAD * poll_bytes + NOISE_BYTES > room_bytes)
		state->armed_until_ns = state->now_ns + ARMED_NS;

	return (struct daemon_action){
		.kind = DAEMON_GRANT,
		.reason = state->now_ns < state->armed_until_ns ? DAEMON_PROJECTION :
								  DAEMON_NO_REASON,
		.limit_bytes = room_bytes,
		.wake_bytes = MAX(room_bytes / WAKE_DIVISOR, NOISE_BYTES),
	};
}
