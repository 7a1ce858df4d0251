/* An attempt's cgroup. Its supervisor creates it, forks the command into it, and removes it. */
#pragma once

#include "host/exit_stats.h"

struct attempt_cgroup_limits {
	uint64_t job, attempt; /* these name the cgroup */
	uint64_t cap_bytes;    /* 0 for none */
	uint64_t margin_bytes, swap_bytes, hugetlb_bytes;
	bool limits_swap, limits_hugetlb; /* whether the cgroup can enforce these */
};

struct attempt_cgroup {
	int jobs_fd; /* borrowed; -1 without cgroups */
	int fd;
	char name[48];
};

int attempt_cgroup_create(struct attempt_cgroup *cgroup,
			  const struct attempt_cgroup_limits *limits);

/* Like fork(), but the child starts in the cgroup if there is one. */
pid_t attempt_cgroup_fork(const struct attempt_cgroup *cgroup);

/* Copies the cgroup's OOM and shmem figures into exit_stats, then removes the cgroup. */
void attempt_cgroup_remove(struct attempt_cgroup *cgroup, struct exit_stats *exit_stats);
