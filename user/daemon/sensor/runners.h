/* Tells the jobs of a highwater runner from processes that only sit below a reaper's name. */
#pragma once

#include "host/process.h"

/* Finds the runner that a reaper works for. Returns -ESRCH if there is none. */
int runners_find(int proc_fd, pid_t reaper, struct process *runner);
