/*
 * The daemon's policy. Like the runner's it is pure. It allocates nothing, and its state is plain
 * data, so that a trace can begin at any moment with a copy of it.
 */
#pragma once

#include "daemon/policy/records.h"
#include "rules/escalation.h"

#define DAEMON_MAX_ACTIONS 6

struct daemon_config {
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

enum daemon_phase {
	PHASE_WATCHING,
	PHASE_CHOOSING, /* a scan is under way */
	PHASE_STOPPING,
	PHASE_KILLED,
	PHASES,
};

struct daemon_state {
	enum daemon_phase phase;
	uint64_t now_ns;
	uint64_t excused_bytes; /* of the reserve, which no stop would give back */

	uint64_t window_ns, window_bytes; /* since when growth has been added up, and the sum */
	uint64_t last_poll_bytes;	  /* the growth in the window before, for each poll */
	uint64_t armed_until_ns;
	uint64_t short_ns;	/* since when the reserve has been reached, or 0 */
	uint64_t thrashing_ns;	/* since when, or 0 */
	uint64_t rest_until_ns; /* no scan before this */
	uint64_t paused_ns;	/* since when anything has been, or 0 */

	uint64_t stopped_ns;
	struct escalation escalation;
	enum daemon_reason reason;
	struct candidate victim; /* while choosing, the best so far */
};

struct daemon_policy {
	struct daemon_config config;
	struct daemon_state state;
	size_t action_count;
	struct daemon_action actions[DAEMON_MAX_ACTIONS];
};

/* The actions are then in the policy, until the next call. Any observation is safe at any time. */
void daemon_policy_step(struct daemon_policy *policy, const struct daemon_observation *seen);

/* How soon it wants the next DAEMON_SAW_ROOM, if nothing else calls for one. */
uint64_t daemon_policy_interval_ns(const struct daemon_policy *policy);

/* The one that is being stopped, or NULL. */
const struct candidate *daemon_policy_victim(const struct daemon_policy *policy);
