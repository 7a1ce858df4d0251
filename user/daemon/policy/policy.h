/*
 * The daemon's policy. Like the runner's, it is pure. It allocates nothing, and its state is plain
 * data, so a trace can begin at any moment with a copy of that state.
 */
#pragma once

#include "daemon/policy/victim.h"
#include "rules/escalation.h"

#define DAEMON_MAX_ACTIONS (RUNNERS_UP + 5)

struct daemon_config {
	uint64_t total_bytes;
	uint64_t reserve_bytes, kill_reserve_bytes;
	/* Swap is short below the lesser of a size and a part of all swap, in millionths. */
	uint64_t swap_reserve_bytes, kill_swap_reserve_bytes;
	uint64_t swap_reserve_part, kill_swap_reserve_part;
	uint64_t margin_bytes;
	uint64_t poll_ns, grace_ns;
	uint64_t thrash_pressure; /* 0 turns the rule off */
	uint64_t thrash_ns, thrash_available_bytes;
	bool dry_run;
	bool takes_process_group;
	bool requeues;
};

enum daemon_phase {
	PHASE_WATCHING,
	PHASE_CHOOSING, /* it has asked for a scan */
	PHASE_STOPPING,
	PHASE_KILLED,
	PHASE_REWINDING, /* the brake stays on until the compilers have yielded */
	PHASES,
};

struct daemon_state {
	enum daemon_phase phase;
	uint64_t now_ns;
	uint64_t lowered_bytes; /* taken off the reserve, because nothing was to blame */

	uint64_t window_ns, window_bytes; /* when the window began, and the growth since */
	uint64_t last_poll_bytes;	  /* the growth per poll in the window before */
	uint64_t armed_until_ns;
	uint64_t rest_until_ns; /* no scan before this, unless things get worse */
	uint64_t scanned_bytes; /* the available memory at the last scan */

	/* The memory above the reserve when that was last ample, and the growth counted since. */
	uint64_t last_room_bytes, counted_bytes;

	uint64_t throttled_id; /* the cgroup whose own stall has been reported last */

	/* Since when each condition has held, or 0. */
	uint64_t short_ns, thrashing_ns, paused_ns;

	/*
	 * When the episode of requeuing began, or 0. And when compilers last yielded, and waited.
	 */
	uint64_t episode_ns, yielded_ns, waited_ns;

	/* The current stop, or the last one. */
	uint64_t stopped_ns;
	uint64_t killed_processes; /* how many were left at the last SIGKILL */
	struct escalation escalation;
	enum daemon_reason reason, kill_reason;
	struct candidate victim;
};

struct daemon_policy {
	struct daemon_config config;
	struct daemon_state state;
	size_t action_count;
	struct daemon_action actions[DAEMON_MAX_ACTIONS];
	/* After DAEMON_STOP, this says which records of the scan are meant. */
	struct victim_choice choice;
};

/* Leaves its actions in the policy until the next call. Any observation is safe at any time. */
void daemon_policy_step(struct daemon_policy *policy, const struct daemon_observation *seen);

/* For the policy's parts. */
void daemon_policy_emit(struct daemon_policy *policy, const struct daemon_observation *seen,
			struct daemon_action action);

/* How soon it wants the next DAEMON_SAW_ROOM, if no event causes one earlier. */
uint64_t daemon_policy_interval_ns(const struct daemon_policy *policy);

bool daemon_policy_is_stopping(const struct daemon_policy *policy);
