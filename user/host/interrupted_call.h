/*
 * PTRACE_INTERRUPT wakes a thread as a signal would. Most system calls then restart by themselves,
 * but some return EINTR or a short count. This file hides that from the program where it can.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/*
 * Call from the tracer, for a thread that PTRACE_INTERRUPT has stopped. Arranges for an interrupted
 * call to run again. Returns false if that is impossible, so that the program will see a result
 * which it would not have had otherwise.
 */
bool interrupted_call_repair(int proc_fd, pid_t thread);
