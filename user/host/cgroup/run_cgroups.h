/*
 * The cgroups of one run, under the one that highwater started in:
 *
 *   highwater.run.ID/keeper    the keeper and the reapers
 *   highwater.run.ID/jobs      with the memory.max that enforces the budget as a last resort
 *   highwater.run.ID/jobs/N    one for each attempt, made by its reaper
 *
 * A janitor process removes them once the runner and the keeper have gone, even by SIGKILL. It
 * stays outside them and keeps the privilege that the runner gives up.
 */
#pragma once

#include <sys/types.h>

#include "host/cgroup/anchor.h"

struct run_cgroups_config {
	uid_t owner;  /* who will create the attempts' cgroups */
	int grace_ms; /* how long the janitor lets orphaned jobs end by themselves */
	bool hugetlb;
	bool fence;	  /* confine jobs to the NUMA nodes of our CPUs */
	bool at_any_cost; /* move to a systemd scope even if scope_cost_find() objects */
};

/* Without cgroups, every descriptor is -1. */
struct run_cgroups {
	int jobs_fd;
	int keeper_fd;	 /* a cgroup.procs, opened while we had the right to move there */
	int liveness_fd; /* the janitor cleans up once every copy of this is closed */
	int run_fd, backstop_fd;
	pid_t janitor;
	struct anchor anchor;
	char *scope_cost; /* from scope_cost_find(), or NULL */
	uint64_t backstop_bytes, shmem_bytes;
	bool limits_swap, limits_hugetlb, fenced;
};

#define RUN_CGROUPS_NONE                              \
	((struct run_cgroups){ .jobs_fd = -1,         \
			       .keeper_fd = -1,       \
			       .liveness_fd = -1,     \
			       .run_fd = -1,          \
			       .anchor = ANCHOR_NONE, \
			       .backstop_fd = -1 })

/*
 * Call before starting threads or giving up root. After an error the run has no cgroups, but
 * run_cgroups_close() is still needed. -ECANCELED means that scope_cost has kept us from moving,
 * and -EWOULDBLOCK that another process keeps the lock on the starting cgroup.
 */
int run_cgroups_open(int proc_fd, const struct run_cgroups_config *config,
		     struct run_cgroups *cgroups);

/* For the keeper: moves this process into the run's cgroups, if there are any. */
int run_cgroups_enter(const struct run_cgroups *cgroups);

/*
 * Raises the jobs' memory.max to at least `bytes`, plus the shmem that ended attempts may have left
 * charged there. It is never lowered, because the process that lowers it must do the reclaim.
 */
void run_cgroups_raise_backstop(struct run_cgroups *cgroups, uint64_t bytes, bool shmem_was_left);

void run_cgroups_close(struct run_cgroups *cgroups, bool wait);
