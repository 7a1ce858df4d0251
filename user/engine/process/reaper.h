/* The reaper process, which runs one attempt at a time. keeper.h shows the process tree. */
#pragma once

#include "engine/process/keeper.h"

/* A sweep can miss a process that is just being forked, so it is repeated. */
#define SWEEP_INTERVAL_MS 20

/* Serves the channel until it closes and no descendant is left. All signals must be blocked. */
void reaper_run(int fd, const struct keeper_config *config);

/* Makes this process a subreaper, and returns a descriptor for reaper_await(). */
int reaper_become(const char *name);

/* Waits for a child to exit or a message on fd, which may be -1. Returns true for a message. */
bool reaper_await(int children_fd, int fd, int timeout_ms);
