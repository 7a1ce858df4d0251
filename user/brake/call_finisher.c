#include "brake/call_finisher.h"

#include <sys/ptrace.h>

#include "brake/seize.h"

/* The kernel's own results for an interrupted call, from ERESTARTSYS to ERESTART_RESTARTBLOCK. */
#define FIRST_RESTART_ERROR 512
#define LAST_RESTART_ERROR 516

bool call_finisher_start(struct call_finisher *finisher)
{
	struct stopped_call *call = &finisher->call;

	if (finisher->has_ended ||
	    interrupted_call_examine(call, &finisher->rest) != CALL_UNFINISHED)
		return false;

	ptrace(PTRACE_SETOPTIONS, call->thread, 0,
	       SEIZE_OPTIONS | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
	finisher->is_running = stopped_call_repeat_with(call, finisher->rest.arguments);
	finisher->is_in_call = false;
	return finisher->is_running && !ptrace(PTRACE_SYSCALL, call->thread, 0, 0);
}

void call_finisher_restore(struct call_finisher *finisher)
{
	if (!finisher->is_running)
		return;

	finisher->is_running = false;
	stopped_call_restore(&finisher->call);
	ptrace(PTRACE_SETOPTIONS, finisher->call.thread, 0, SEIZE_OPTIONS);
}

static bool call_finisher_was_interrupted(int64_t result)
{
	return result == -EINTR ||
	       (result <= -FIRST_RESTART_ERROR && result >= -LAST_RESTART_ERROR);
}

bool call_finisher_on_trap(struct call_finisher *finisher, bool should_stop)
{
	struct stopped_call remainder = finisher->call;

	if (!finisher->is_in_call) {
		finisher->is_in_call = true;
		/* This stop has used up any earlier interrupt. */
		if (should_stop)
			ptrace(PTRACE_INTERRUPT, remainder.thread, 0, 0);
		ptrace(PTRACE_SYSCALL, remainder.thread, 0, 0);
		return false;
	}

	/* io_uring_enter() gives 0 both when its wait is over and when that is interrupted. */
	if (stopped_call_read(&remainder) != STOPPED_CALL_KNOWN)
		finisher->has_ended = true;
	else if (remainder.result > 0)
		interrupted_call_add(&finisher->call, &finisher->rest, remainder.result);
	else
		finisher->has_ended =
			!should_stop && !call_finisher_was_interrupted(remainder.result);

	call_finisher_restore(finisher);
	return true;
}
