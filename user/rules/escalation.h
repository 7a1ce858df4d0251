/*
 * How both policies end a victim: SIGTERM, then SIGKILL, then a report that it has survived. This
 * only says which step is due. The caller sends the signals.
 */
#pragma once

#include "base/util.h"

/* How much a SIGTERM handler may allocate while it cleans up. */
#define HANDLER_BYTES (4 * MIB)

struct escalation {
	uint64_t deadline_ns; /* of the grace period, or after SIGKILL of the wait for the exit */
	uint64_t kill_bytes;  /* usage above this ends the grace period early */
	bool killed;
};

enum escalation_step {
	ESCALATION_WAIT,
	ESCALATION_KILL_AFTER_GRACE,
	ESCALATION_KILL_FOR_GROWTH,
	ESCALATION_SURVIVED,
};

/* Call when SIGTERM is sent. */
struct escalation escalation_begin(uint64_t now_ns, uint64_t grace_ns, uint64_t kill_bytes);

/* Call when SIGKILL is sent. */
void escalation_note_kill(struct escalation *escalation, uint64_t now_ns, uint64_t usage_bytes);

/* Call while the victim still exists. */
enum escalation_step escalation_next(const struct escalation *escalation, uint64_t now_ns,
				     uint64_t usage_bytes);
