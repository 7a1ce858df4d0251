/*
 * systemd owns the cgroups of its units, so there highwater asks for a delegated scope of its own.
 */
#pragma once

#include "host/cgroup/path.h"

#define SCOPE_BUS_TIMEOUT_US 10000000

/* Whether this is the cgroup of a unit that systemd has not delegated. */
bool cgroup_scope_is_needed(const struct cgroup_path *path);

/*
 * Moves this process to a new scope, in the same slice and with the same limits, and updates path.
 */
int cgroup_scope_enter(int proc_fd, struct cgroup_path *path);
