/*
 * Measures the room on the host, or in the guarded cgroup.
 *
 * Free pages on the per-CPU lists count as available, but only /proc/zoneinfo shows them, and
 * reading that holds each zone's lock for a time that grows with the number of CPUs. So it is read
 * only when the reserve is near, and then once a second or for a decision.
 */
#pragma once

#include "daemon/policy/records.h"
#include "host/memory.h"

struct room_meter {
	const struct memory *memory;
	int proc_fd, block_fd; /* /proc and /sys/block */
	const char *pressure_path;
	uint64_t reserve_bytes;
	bool counts_all_swap; /* as earlyoom does, whatever it would free */

	struct room room; /* the last measurement */
	uint64_t listed_bytes, listed_ns;
};

/*
 * grown_bytes is the growth since the last call, which may have used up the lists. After an error
 * the last figures stand.
 */
void room_measure(struct room_meter *meter, uint64_t grown_bytes, bool is_for_decision);
