/* Starts an attempt's first process. This runs in a reaper, so a slow disk delays no other job. */
#pragma once

#include "effects/effects.h"
#include "engine/process/keeper.h"
#include "engine/process/launch.h"
#include "engine/process/relay.h"

/*
 * Unpacks launch_fd into `launch` and starts the command. Returns its pid, or a negative errno with
 * the reason in ended->error.
 */
pid_t spawn_attempt(const struct keeper_config *config, int launch_fd, struct launch *launch,
		    struct attempt_cgroup *cgroup, struct relay *relay, struct effects *effects,
		    struct message *ended);

/* Adds the spool's descriptors to `ended`, or the error if the attempt's output was not stored. */
void spawn_note_output(const struct launch *launch, const struct relay *relay,
		       struct message *ended);
