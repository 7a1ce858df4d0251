#include "host/stopped_call.h"

#include <elf.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__)

#define SEGMENT_32_BIT 0x23

enum stopped_call_kind stopped_call_read(struct stopped_call *call)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, call->thread, 0, &registers) || (int64_t)registers.orig_rax < 0)
		return STOPPED_CALL_NONE;

	call->number = (long)registers.orig_rax;
	call->arguments[0] = registers.rdi;
	call->arguments[1] = registers.rsi;
	call->arguments[2] = registers.rdx;
	call->arguments[3] = registers.r10;
	call->result = (int64_t)registers.rax;
	call->has_first_argument = true;
	return registers.cs == SEGMENT_32_BIT ? STOPPED_CALL_FOREIGN : STOPPED_CALL_KNOWN;
}

bool stopped_call_restart(const struct stopped_call *call, enum restart how)
{
	return !ptrace(PTRACE_POKEUSER, call->thread, offsetof(struct user, regs.rax), -(long)how);
}

#elif defined(__aarch64__)

#define SVC_INSTRUCTION 0xd4000001
#define INSTRUCTION_BYTES 4

/*
 * The kernel forgets the call before it stops the thread, so the call is recognised by the
 * instruction before the program counter. A call that restarts by itself has been wound back
 * already, and so looks like none.
 */
enum stopped_call_kind stopped_call_read(struct stopped_call *call)
{
	struct user_regs_struct registers;
	struct iovec into = { &registers, sizeof(registers) };

	if (ptrace(PTRACE_GETREGSET, call->thread, NT_PRSTATUS, &into))
		return STOPPED_CALL_NONE;

	/* Whether a 32-bit program was in a call cannot be told, so its first register is taken for
	 * a result. */
	if (into.iov_len != sizeof(registers)) {
		call->result = (int32_t)registers.regs[0];
		return STOPPED_CALL_FOREIGN;
	}
	if ((uint32_t)ptrace(PTRACE_PEEKTEXT, call->thread, registers.pc - INSTRUCTION_BYTES, 0) !=
	    SVC_INSTRUCTION)
		return STOPPED_CALL_NONE;

	call->number = (long)registers.regs[8];
	for (size_t i = 1; i < ARRAY_SIZE(call->arguments); i++)
		call->arguments[i] = registers.regs[i];
	call->result = (int64_t)registers.regs[0];
	return STOPPED_CALL_KNOWN;
}

/* The kernel keeps the first argument in orig_x0, which ptrace cannot read. */
bool stopped_call_restart(UNUSED const struct stopped_call *call, UNUSED enum restart how)
{
	return false;
}

#else

enum stopped_call_kind stopped_call_read(UNUSED struct stopped_call *call)
{
	return STOPPED_CALL_NONE;
}

bool stopped_call_restart(UNUSED const struct stopped_call *call, UNUSED enum restart how)
{
	return false;
}

#endif
