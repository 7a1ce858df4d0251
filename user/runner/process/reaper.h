/* A reaper's life: see keeper.h. */
#pragma once

#include "runner/process/keeper.h"

/* Serves the channel until it closes and no descendant is left. All signals must be blocked. */
void reaper_run(int fd, const struct keeper_config *config);

/* Makes this process a subreaper, and returns a descriptor for reaper_await(). */
int reaper_become(const char *name);

/* Waits for a child's death or a message, and says whether there is a message. fd may be -1. */
bool reaper_await(int children_fd, int fd, bool sweeping);
