/* A set of pids that one thread changes while others read it. Allocate it with calloc(). */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/util.h"

/* The kernel's PID_MAX_LIMIT. Only the pages that are touched take memory. */
#define PID_SET_LIMIT (4 * 1024 * 1024)

struct pid_set {
	atomic_uchar bits[PID_SET_LIMIT / 8];
};

/* set may be NULL. */
static inline bool pid_set_has(const struct pid_set *set, pid_t pid)
{
	return set && set->bits[pid / 8] & 1U << pid % 8;
}

static inline void pid_set_put(struct pid_set *set, pid_t pid, bool is_member)
{
	if (pid_set_has(set, pid) != is_member)
		set->bits[pid / 8] ^= (unsigned char)(1U << pid % 8);
}
