/* Starts an attempt's first process. This runs in a reaper, so a slow disk delays no other job. */
#pragma once

#include "engine/process/keeper.h"
#include "engine/process/launch.h"
#include "engine/process/relay.h"
#include "engine/process/supervisor.h"

/*
 * Unpacks launch_fd into `launch` and starts the command. Returns its pid, or a negative errno with
 * the reason in supervisor->ended.error.
 */
pid_t spawn_attempt(const struct keeper_config *config, int launch_fd, struct launch *launch,
		    struct relay *relay, struct supervisor *supervisor);

/* Adds the spool's descriptors to `ended`, or the error if the attempt's output was not stored. */
void spawn_note_output(const struct launch *launch, const struct relay *relay,
		       struct message *ended);
