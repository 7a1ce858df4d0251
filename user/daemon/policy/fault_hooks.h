/*
 * Decides when the BPF programs on the page-fault hooks are attached. They slow every fault on the
 * host, so the timer tick watches in their place while it can: see bpf/common/tick.h.
 */
#pragma once

#include "daemon/policy/scan.h"

/* All zeros, but for the first three members, is the state at the start. */
struct fault_hooks {
	uint64_t tick_bytes, reach_bytes; /* see host/tick.h */
	uint64_t significant_bytes;

	uint64_t needed_until_ns;
	uint64_t most_room_bytes; /* since the room last fell by a step */
	/*
	 * The hidden memory when it last rose by a step, and the least that there has been since.
	 */
	uint64_t risen_ns, risen_bytes, least_hidden_bytes;
};

struct fault_hooks_room {
	uint64_t now_ns;
	uint64_t room_bytes; /* the distance to the line */
	uint64_t free_bytes; /* available memory and swap */
	bool is_alert;	     /* the brake is armed, or a stop is under way */
};

/* A fall of the room that RSS does not explain calls for a measurement once it is this large. */
uint64_t fault_hooks_step_bytes(const struct fault_hooks *hooks, uint64_t room_bytes);

void fault_hooks_follow_room(struct fault_hooks *hooks, const struct fault_hooks_room *room);
void fault_hooks_follow_scan(struct fault_hooks *hooks, const struct scan *scan, uint64_t now_ns);

bool fault_hooks_are_needed(const struct fault_hooks *hooks, uint64_t now_ns);
