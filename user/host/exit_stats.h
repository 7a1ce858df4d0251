/* The kernel's statistics for an attempt that has ended. */
#pragma once

#include "host/cgroup/group.h"

struct exit_stats {
	/* From wait4() */
	uint64_t cpu_ns, max_rss_bytes, faults;
	/* From its cgroup, if it had one */
	uint64_t shmem_bytes;
	struct cgroup_oom oom;
};
