/* The kernel's statistics for an attempt that has ended. */
#pragma once

#include <sys/resource.h>

#include "base/clock.h"
#include "host/cgroup/group.h"

struct exit_stats {
	/* From wait4() */
	uint64_t cpu_ns, max_rss_bytes, faults;
	/* From its cgroup, if it had one */
	uint64_t shmem_bytes;
	struct cgroup_oom oom;
};

/* Adds a process that wait4() has returned. */
static inline void exit_stats_add(struct exit_stats *exit_stats, const struct rusage *used)
{
	exit_stats->cpu_ns += clock_timeval_ns(used->ru_utime) + clock_timeval_ns(used->ru_stime);
	exit_stats->max_rss_bytes = MAX(exit_stats->max_rss_bytes, (uint64_t)used->ru_maxrss * KIB);
	exit_stats->faults += (uint64_t)used->ru_minflt;
}
