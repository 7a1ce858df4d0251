/* Where the daemon's lines lie, given a measurement. */
#pragma once

#include "daemon/policy/policy.h"

#define LINES_WHOLE 1000000

/* The reserve, less what has been excused. */
uint64_t lines_reserve_bytes(const struct daemon_policy *policy);

/* How much may still be taken before both memory and swap are short. */
uint64_t lines_room_bytes(const struct daemon_policy *policy, const struct room *room);

bool lines_are_critical(const struct daemon_policy *policy, const struct room *room);

/* Follows the growth, the pressure, and memory that has come back. */
void lines_follow(struct daemon_policy *policy, const struct daemon_observation *seen);

/* Why somebody has to go, if so. */
enum daemon_reason lines_emergency(const struct daemon_policy *policy, const struct room *room);

/* Lowers the reserve to just under what is available. False if it is as low as it goes. */
bool lines_excuse(struct daemon_policy *policy, const struct room *room, uint64_t floor_bytes);

struct daemon_action lines_grant(struct daemon_policy *policy, const struct room *room);
