/*
 * Has the kernel kill an attempt when its reaper dies, even if every other process of highwater
 * dies at the same moment.
 *
 * A tether is a pipe of which only the reaper holds both ends. Each end asks for a signal, in place
 * of SIGIO, to a process or a process group. When the reaper dies and the first end is closed, the
 * kernel sends that signal for the other end. A process group that is newer than the last update
 * has no tether yet.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define TETHERS_MAX 128

struct tether {
	pid_t target; /* as for kill(): negative for a process group */
	int fds[2];
	bool is_needed;
};

struct tethers {
	size_t count;
	struct tether all[TETHERS_MAX];
	int signal;
	uint64_t began_ns, due_ns;
};

/* For an attempt's first process. leads_group says whether it has a process group of its own. */
void tethers_begin(struct tethers *tethers, pid_t command, bool leads_group, int signal);

/*
 * If an update is due, tethers this process's descendants that have none, and removes the tethers
 * of those that have gone. Returns the milliseconds until the next update.
 */
int tethers_update(struct tethers *tethers, int proc_fd);

/* Removes all tethers, without a signal. */
void tethers_end(struct tethers *tethers);
