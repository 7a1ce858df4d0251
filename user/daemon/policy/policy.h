/*
 * The daemon's policy. Like the runner's it is pure. It allocates nothing, and its state is plain
 * data, so that a trace can begin at any moment with a copy of it.
 */
#pragma once

#include "daemon/policy/records.h"
#include "rules/escalation.h"

#define GUARD_MAX_ACTIONS 6

struct guard_config {
	uint64_t total_bytes;
	uint64_t reserve_bytes, kill_reserve_bytes;
	/* Swap is short under the lesser of a size and a part, in millionths, of what there is. */
	uint64_t swap_reserve_bytes, kill_swap_reserve_bytes;
	uint64_t swap_reserve_part, kill_swap_reserve_part;
	uint64_t margin_bytes;
	uint64_t poll_ns, grace_ns;
	uint64_t thrash_pressure; /* 0 is off */
	uint64_t thrash_ns, thrash_available_bytes;
	bool dry_run;
};

enum guard_phase {
	PHASE_WATCHING,
	PHASE_CHOOSING, /* a census is under way */
	PHASE_STOPPING,
	PHASE_KILLED,
	PHASES,
};

struct guard_state {
	enum guard_phase phase;
	uint64_t now_ns;
	uint64_t excused_bytes; /* of the reserve, which no stop would give back */

	uint64_t window_ns, window_bytes; /* since when growth has been added up, and the sum */
	uint64_t last_poll_bytes;	  /* the growth in the window before, for each poll */
	uint64_t armed_until_ns;
	uint64_t short_ns;	/* since when the reserve has been reached, or 0 */
	uint64_t thrashing_ns;	/* since when, or 0 */
	uint64_t rest_until_ns; /* no census before this */
	uint64_t paused_ns;	/* since when anything has been, or 0 */

	uint64_t stopped_ns;
	struct escalation escalation;
	enum guard_reason reason;
	struct suspect victim; /* while choosing, the best so far */
};

struct guard_policy {
	struct guard_config config;
	struct guard_state state;
	size_t action_count;
	struct guard_action actions[GUARD_MAX_ACTIONS];
};

/* The actions are then in the policy, until the next call. Any observation is safe at any time. */
void guard_policy_step(struct guard_policy *policy, const struct guard_observation *seen);

/* How soon it wants the next GUARD_SAW_ROOM, if nothing else calls for one. */
uint64_t guard_policy_interval_ns(const struct guard_policy *policy);

/* The one that is being stopped, or NULL. */
const struct suspect *guard_policy_victim(const struct guard_policy *policy);
