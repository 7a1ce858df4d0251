/* Tells the host's memory pressure from that of a cgroup at its own limit. */
#pragma once

#include "daemon/policy/scan.h"

/*
 * Returns how much of `pressure` is the host's. If a cgroup at its own limit explains it, that is
 * the most that any unrelated cgroup has, and *throttled is the cgroup's index. Otherwise that is
 * 0.
 */
uint64_t stall_host_pressure(const struct scan *scan, uint64_t pressure, size_t *throttled);
