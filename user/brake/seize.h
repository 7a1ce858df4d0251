/*
 * PTRACE_SEIZE with a time limit. The call waits for a lock that exec holds, and that exec may be
 * waiting for the tracer to reap a parked sibling thread. So the tracer must be able to give up.
 */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <time.h>

#include "base/util.h"

/* The timer's signal. The program may use it for nothing else. */
#define SEIZE_SIGNAL SIGRTMAX

#define SEIZE_OPTIONS PTRACE_O_TRACEEXEC

/* Call on the tracer's thread. timer_delete() undoes it. */
int seize_create_timer(timer_t *timer);

/*
 * Seizes a thread and asks it to stop. Returns -EAGAIN if its process is in the middle of exec,
 * -ESRCH if it has gone, and -EPERM if tracing it is not allowed.
 */
int seize_and_interrupt(timer_t timer, pid_t thread);

enum seize_tracer {
	SEIZE_TRACER_NONE,
	SEIZE_TRACER_OWN, /* a thread of this process: parking, or a rewind */
	SEIZE_TRACER_FOREIGN,
};

enum seize_tracer seize_find_tracer(int proc_fd, pid_t thread);

/* Why this process could not seize its own descendants, or NULL if it can. It may fork. */
const char *seize_find_obstacle(void);

/*
 * Whether this thread has CAP_SYS_PTRACE. Without it, a traced exec of a setuid program gains
 * nothing.
 */
bool seize_is_privileged(void);
