/*
 * Has a process make system calls of the tracer's choice. Every thread of it must be stopped, and
 * only their tracer may call these functions.
 *
 * From forced_call_begin() on, the first thread's registers are not the program's, so if the tracer
 * dies, the kernel kills the process. That ends as the thread enters execve().
 */
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "base/util.h"

#define FORCED_CALL_ARGUMENTS 6

#if defined(__x86_64__) || defined(__aarch64__)
typedef struct user_regs_struct forced_call_registers_t;
#else
typedef char forced_call_registers_t;
#endif

struct forced_call {
	pid_t pid;
	uint64_t instruction_address;
	forced_call_registers_t own_registers;
	uint64_t own_mask;
};

/* The calls are made from an instruction in the vDSO. After a failure nothing has changed. */
int forced_call_begin(struct forced_call *forced, pid_t pid, uint64_t vdso_address);

/* Returns the call's result, or -ESRCH if the process has ended. */
int64_t forced_call_make(struct forced_call *forced, long number,
			 const uint64_t arguments[FORCED_CALL_ARGUMENTS]);

/*
 * Returns 0 with the process stopped at its exec: it has one thread, and no signal is blocked.
 * Only after a failure is forced_call_end() needed.
 */
int forced_call_exec(struct forced_call *forced, uint64_t path, uint64_t argv, uint64_t envp);

/* Leaves the thread stopped as forced_call_begin() found it. */
void forced_call_end(struct forced_call *forced);
