/*
 * Mends a shortage without a victim, where compilers hold the memory. That is an episode: at the
 * reserve the youngest are rewound, new ones wait at their exec, and they go on oldest first as the
 * room returns. With only one left, the usual rules decide.
 */
#pragma once

#include "daemon/policy/policy.h"

/*
 * Takes a measurement, and adds its actions to the policy's. Returns true if it deals with the
 * shortage, so that no victim is to be chosen.
 */
bool requeue_step(struct daemon_policy *policy, const struct daemon_observation *seen);
