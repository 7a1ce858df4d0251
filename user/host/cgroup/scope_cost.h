/* What a run would lose by leaving its systemd unit for a scope. Only reads. */
#pragma once

#include "host/cgroup/path.h"

/*
 * Returns NULL if the move costs nothing. Otherwise it returns the cost, in words that complete
 * "in a scope, ", which the caller frees.
 */
char *scope_cost_find(const struct cgroup_path *path);
