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

struct stopped_call {
	int proc_fd;
	pid_t thread;
	long number;
	uint64_t arguments[4];
	int64_t result;
	bool has_first_argument; /* on arm64, the result has overwritten it */
};

enum stopped_call_kind {
	STOPPED_CALL_NONE,
	STOPPED_CALL_KNOWN,
	STOPPED_CALL_FOREIGN, /* of a 32-bit program, whose calls have other numbers. Only the
				 result is set */
};

/* The values are the kernel's own results for such calls: ERESTARTNOINTR and ERESTARTNOHAND. */
enum restart {
	RESTART_ALWAYS = 513,
	RESTART_UNLESS_HANDLED = 514, /* the program gets EINTR if a signal handler runs first */
};

/* Fills in the call of call->thread. */
enum stopped_call_kind stopped_call_read(struct stopped_call *call);

/* Arranges for the call to run again. Returns false if that is impossible. */
bool stopped_call_restart(const struct stopped_call *call, enum restart how);
