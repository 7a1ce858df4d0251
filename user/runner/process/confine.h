/* An attempt's cgroup, from the reaper's side: making it, forking into it, and removing it. */
#pragma once

#include "runner/process/channel.h"
#include "runner/process/launch.h"

struct confinement {
	int jobs_fd; /* borrowed; -1 without cgroups */
	int fd;
	char name[48];
};

int confine_create(struct confinement *confinement, const struct launch_options *options);

/* Like fork(). */
pid_t confine_fork(const struct confinement *confinement);

/* Puts what the cgroup knows of the attempt into its last message. */
void confine_remove(struct confinement *confinement, struct message *ended);
