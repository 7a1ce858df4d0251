/*
 * Finishes a system call that was cut short, as its thread is released: the thread runs the
 * remainder under PTRACE_SYSCALL, and the program gets the sum. Only the tracer may call these.
 *
 * Between remainders the registers are the program's own, with the sum so far. During one they are
 * not, and the program would take the remainder's count for the whole call's. So if the tracer dies
 * just then, the kernel kills the process.
 */
#pragma once

#include <signal.h>

#include "brake/interrupted_call.h"

/* The signal that a tracee reports as it enters or leaves a remainder. */
#define CALL_FINISHER_TRAP (SIGTRAP | 0x80)

struct call_finisher {
	struct stopped_call call; /* the caller sets proc_fd, pid and thread */
	struct call_remainder rest;
	bool is_running; /* the registers are the remainder's */
	bool is_in_call;
	bool has_ended; /* by an error, the end of a file or a signal, so the count stands */
};

/* Continues the stopped thread if its call has a remainder. Returns false if it has none. */
bool call_finisher_start(struct call_finisher *finisher);

/* Call at CALL_FINISHER_TRAP. Returns whether the remainder is over. If not, it goes on. */
bool call_finisher_on_trap(struct call_finisher *finisher, bool should_stop);

/* Call at any other stop. Gives the thread its own registers back, if it does not have them. */
void call_finisher_restore(struct call_finisher *finisher);
