/*
 * The processes that make sure no job outlives the runner, even if that dies by SIGKILL.
 *
 *   runner -> keeper -> one reaper for each slot -> the attempt's processes
 *
 * A reaper is the subreaper of one attempt at a time, so that attempt is exactly its descendants,
 * and has ended when it has no children. The keeper forks reapers, holds the state lock, and
 * inherits the jobs of a reaper that is killed. Each ends its jobs when its channel closes.
 */
#pragma once

#include <signal.h>

#include "engine/process/channel.h"
#include "host/cgroup/run_cgroups.h"

struct keeper_config {
	int proc_fd;
	int lock_fd; /* or -1 */
	struct run_cgroups *cgroups;
	bool in_foreground; /* the one job keeps the caller's files and process group */
	sigset_t job_signal_mask;
};

struct keeper {
	const struct keeper_config *config;
	pid_t pid;
	int fd;
};

/*
 * Call before the runner starts threads. With in_foreground, the keeper acts as the only reaper,
 * because the job must be forked in the caller's session.
 */
int keeper_start(struct keeper *keeper, const struct keeper_config *config);

/*
 * Returns the channel to a new reaper, without waiting for it. MESSAGE_READY comes first there, or
 * the channel closes if the keeper cannot fork.
 */
int keeper_new_reaper(struct keeper *keeper);

/* Close the reapers' channels first. With `wait`, blocks until every job is gone. */
void keeper_finish(struct keeper *keeper, bool wait);
