/* What a process belongs to, for the daemon: a service, a Slurm job, or a runner's job. */
#pragma once

#include "daemon/policy/records.h"
#include "host/process.h"

/* Its path in the v2 hierarchy, cut to fit. Empty if it cannot be read. */
void unit_read_cgroup(int proc_fd, pid_t pid, char cgroup[DAEMON_CGROUP_BYTES]);

/* VICTIM_PROCESS for a cgroup that is never stopped whole, such as a slice or a login session. */
enum victim_kind unit_of_cgroup(const char *cgroup);

/* The number of the Slurm job that a cgroup is part of, or 0. */
uint64_t unit_slurm_job(const char *cgroup);

/* The registered runner that a reaper works for. -ESRCH for a process that only has the name. */
int unit_find_runner(int proc_fd, pid_t reaper, struct process *runner);
