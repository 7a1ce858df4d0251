/*
 * A move to another cpuset can undo taskset, as it does on 6.1. Jobs are to inherit the caller's
 * choice of CPUs, so it is saved before a move and restored after it.
 */
#pragma once

#include <sched.h>

#include "base/util.h"

struct affinity {
	cpu_set_t cpus[8]; /* the kernel's limit is 8,192 CPUs */
};

static inline int affinity_save(struct affinity *affinity)
{
	return sched_getaffinity(0, sizeof(affinity->cpus), affinity->cpus) ? last_error() : 0;
}

static inline int affinity_restore(const struct affinity *affinity)
{
	return sched_setaffinity(0, sizeof(affinity->cpus), affinity->cpus) ? last_error() : 0;
}
