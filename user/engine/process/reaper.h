/* The reaper process, which starts and supervises one attempt at a time. See keeper.h. */
#pragma once

#include "engine/process/keeper.h"

/* Serves the channel until it closes and no descendant is left. All signals must be blocked. */
void reaper_run(int fd, const struct keeper_config *config);
