/*
 * PTRACE_INTERRUPT, SIGSTOP and the freezer wake a thread as a signal would. Most system calls then
 * restart by themselves, but some return EINTR or a short count. This file tells whether a call was
 * cut, and what is left of it. A call that it does not know counts as cut beyond repair.
 *
 * A short count may have another cause, such as the end of a file. The remainder is always one
 * that then ends at once, so running it does no harm.
 */
#pragma once

#include "brake/stopped_call.h"

enum call_state {
	CALL_WHOLE,
	CALL_UNFINISHED, /* a remainder is left */
	CALL_SPOILED,	 /* the program will see a result that it would not have had otherwise */
};

/* The same call with other arguments. Its result is to be added to the call's. */
struct call_remainder {
	uint64_t arguments[STOPPED_CALL_ARGUMENTS];
	/* For the rest of one message of sendmmsg(), where the bytes are added instead. Else 0. */
	uint64_t length_address;
};

/*
 * Call from the tracer, for the stopped thread call->thread. Fills in the rest of the call, and
 * restarts it if it has done nothing. The remainder may point below the thread's stack.
 */
enum call_state interrupted_call_examine(struct stopped_call *call, struct call_remainder *rest);

/* Adds the positive result of a remainder that has run to the call's. */
void interrupted_call_add(struct stopped_call *call, const struct call_remainder *rest,
			  int64_t result);

/*
 * For a frozen thread, which cannot be traced. Whether its call is known to have returned no short
 * count. It may have returned EINTR.
 */
bool interrupted_call_is_whole_if_frozen(int proc_fd, pid_t pid, pid_t thread);
