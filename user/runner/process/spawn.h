/* Starts an attempt's first process. This runs in a reaper, so a slow disk delays no other job. */
#pragma once

#include "runner/process/attempt_cgroup.h"
#include "runner/process/keeper.h"

/*
 * Unpacks launch_fd into `launch` and starts the command. Returns its pid, or a negative errno with
 * the reason in ended->error.
 */
pid_t spawn_attempt(const struct keeper_config *config, int launch_fd, struct launch *launch,
		    struct attempt_cgroup *cgroup, struct message *ended);
