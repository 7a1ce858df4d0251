/* An attempt's cgroup. The reaper creates it, forks the command into it, and removes it. */
#pragma once

#include "runner/process/channel.h"
#include "runner/process/launch.h"

struct attempt_cgroup {
	int jobs_fd; /* borrowed; -1 without cgroups */
	int fd;
	char name[48];
};

int attempt_cgroup_create(struct attempt_cgroup *cgroup, const struct launch_options *options);

/* Like fork(), but the child starts in the cgroup if there is one. */
pid_t attempt_cgroup_fork(const struct attempt_cgroup *cgroup);

/* Copies the cgroup's OOM and shmem figures into `ended`, then removes the cgroup. */
void attempt_cgroup_remove(struct attempt_cgroup *cgroup, struct message *ended);
