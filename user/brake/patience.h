/*
 * How long a stop may wait for evidence. A victim that is parked can wait at no cost. One that is
 * not, as in a long system call, takes more memory all the while, so its growth ends the wait.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define PATIENCE_NS (150 * MS_NS)

/* How often a wait should ask whether it may go on. */
#define PATIENCE_STEP_NS (250 * US_NS)

struct patience {
	int proc_fd;
	uint64_t until_ns;
	uint64_t most_bytes; /* 0 until the first question */
};

/* victim is the process, or any of its threads. */
bool patience_lasts(struct patience *patience, pid_t victim);
