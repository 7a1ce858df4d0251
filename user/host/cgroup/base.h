/*
 * The cgroup that highwater started in, which other processes and other runs may share.
 *
 * A cgroup whose children have controllers can hold no process. So while any run lasts, its
 * processes live in the child highwater.home, and the last run to leave puts them back.
 */
#pragma once

#include "base/util.h"

#define CGROUP_HOME "highwater.home"
#define CGROUP_RUN_PREFIX "highwater.run."

/*
 * Creates a run's cgroup with these controllers ("+memory"). The descriptor that it returns holds a
 * lock, which tells other runs that this one is alive. Returns -EWOULDBLOCK, with nothing changed,
 * if another process keeps the base's own lock for seconds.
 */
int cgroup_base_claim(int base_fd, const char *name, const char *controllers);

/* Removes the cgroups of the named run and of dead runs. If no run is left, restores the base. */
void cgroup_base_cleanup(int base_fd, const char *name);
