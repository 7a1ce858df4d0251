/* Checks that a highwater runner stands behind what BPF has taken for a reaper. */
#pragma once

#include "host/process.h"

/* Finds the runner that a reaper works for. Returns -ESRCH if there is none. */
int runners_find(int proc_fd, pid_t reaper, struct process *runner);
