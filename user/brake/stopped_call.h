/* The system call that a thread is returning from as ptrace stops it, on each architecture. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* Whether this build knows the architecture's registers. Without that, nothing may be parked. */
#if defined(__x86_64__) || defined(__aarch64__)
#define STOPPED_CALL_IS_SUPPORTED true
#else
#define STOPPED_CALL_IS_SUPPORTED false
#endif

/* On arm64 the result has overwritten the first argument, so no call can be made again.
 * /proc/PID/syscall shows the original only within a call, and marking the thread as being in one
 * overwrites it too. */
#if defined(__x86_64__)
#define STOPPED_CALL_CAN_REPEAT true
#else
#define STOPPED_CALL_CAN_REPEAT false
#endif

#define STOPPED_CALL_ARGUMENTS 6

struct stopped_call {
	int proc_fd;
	pid_t pid, thread;
	bool has_first_argument;
	long number;
	uint64_t arguments[STOPPED_CALL_ARGUMENTS];
	int64_t result;
	uint64_t return_address;
	uint64_t free_stack; /* the program keeps nothing just below this address */
};

enum stopped_call_kind {
	STOPPED_CALL_NONE,
	STOPPED_CALL_KNOWN,
	STOPPED_CALL_FOREIGN, /* of a 32-bit program, whose calls have other numbers */
};

/* Fills in the call of call->thread. For a foreign call, only the result is valid. */
enum stopped_call_kind stopped_call_read(struct stopped_call *call);

/*
 * The rest returns false on failure. This one has the kernel make the call again, unless a signal
 * handler runs first. That needs no tracer.
 */
bool stopped_call_restart(const struct stopped_call *call);

/* Sets the registers so that the thread next makes the same call with other arguments. */
bool stopped_call_repeat_with(const struct stopped_call *call, const uint64_t *arguments);

/* Undoes that, so that the thread returns to the program with call->result. */
bool stopped_call_restore(const struct stopped_call *call);
