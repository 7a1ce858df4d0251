/* Where the daemon's lines lie, given a measurement. */
#pragma once

#include "daemon/policy/policy.h"

#define LINES_WHOLE 1000000

/* The reserve as it stands, after any lowering. */
uint64_t lines_reserve_bytes(const struct daemon_policy *policy);

/* The lowest that the reserve goes: a quarter of it, or less if it is a large part of the host. */
uint64_t lines_floor_bytes(const struct daemon_config *config);

/*
 * The least growth that justifies a stop, for as long as the reserve can still be lowered. That is
 * half the reserve, but a large reserve must not hide a grower on a small host.
 */
uint64_t lines_significant_bytes(const struct daemon_config *config);

/* How much may still be taken before both memory and swap are short. */
uint64_t lines_room_bytes(const struct daemon_policy *policy, const struct room *room);

/* Whether memory and swap are below the lines for SIGKILL. */
bool lines_are_critical(const struct daemon_policy *policy, const struct room *room);

/* Updates the rate of growth and the time of thrashing, and raises a lowered reserve again. */
void lines_follow(struct daemon_policy *policy, const struct daemon_observation *seen);

/* The rule that calls for a scan, if any does. */
enum daemon_reason lines_emergency(const struct daemon_policy *policy, const struct room *room);

/* Whether the last of the room went to something other than the growth that BPF counts. */
bool lines_were_reached_uncounted(const struct daemon_policy *policy);

/* Lowers the reserve to a little below what is available. Returns false if it is at its floor. */
bool lines_lower_reserve(struct daemon_policy *policy, const struct room *room);

/* Lowers the reserve by a quarter. Returns false if it was that low already. */
bool lines_yield_to_runner(struct daemon_policy *policy);

struct daemon_action lines_grant(struct daemon_policy *policy, const struct room *room);
