/* Starts an attempt's first process. It runs in a reaper, so a slow disk holds up nothing else. */
#pragma once

#include "runner/process/confine.h"
#include "runner/process/keeper.h"

/*
 * Unpacks launch_fd into launch, and returns the pid or a negative errno. The reason for a failure
 * goes into the message that will report the attempt's end.
 */
pid_t spawn_attempt(const struct keeper_config *config, int launch_fd, struct launch *launch,
		    struct confinement *confinement, struct message *ended);
