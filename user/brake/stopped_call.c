#include "brake/stopped_call.h"

#include <elf.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__)

#define SYSCALL_INSTRUCTION_BYTES 2
#define RED_ZONE_BYTES 128
/* The kernel's own result for a call that is to be restarted unless a signal handler runs. */
#define ERESTARTNOHAND 514L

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
	call->arguments[4] = registers.r8;
	call->arguments[5] = registers.r9;
	call->has_first_argument = true;
	call->result = (int64_t)registers.rax;
	call->return_address = registers.rip;
	call->free_stack = registers.rsp - RED_ZONE_BYTES;

	/*
	 * The `syscall` instruction copies its return address to rcx. The two differ after a 32-bit
	 * call, and at the start of a signal handler, where rax is 0.
	 */
	return registers.rcx == registers.rip ? STOPPED_CALL_KNOWN : STOPPED_CALL_FOREIGN;
}

bool stopped_call_restart(const struct stopped_call *call)
{
	return !ptrace(PTRACE_POKEUSER, call->thread, offsetof(struct user, regs.rax),
		       -ERESTARTNOHAND);
}

static bool stopped_call_write(const struct stopped_call *call, const uint64_t *arguments,
			       bool is_before_call)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, call->thread, 0, &registers))
		return false;

	registers.rdi = arguments[0];
	registers.rsi = arguments[1];
	registers.rdx = arguments[2];
	registers.r10 = arguments[3];
	registers.r8 = arguments[4];
	registers.r9 = arguments[5];
	registers.rax = (uint64_t)(is_before_call ? call->number : call->result);
	registers.orig_rax = (uint64_t)(is_before_call ? -1 : call->number);
	registers.rip = call->return_address - (is_before_call ? SYSCALL_INSTRUCTION_BYTES : 0);
	return !ptrace(PTRACE_SETREGS, call->thread, 0, &registers);
}

bool stopped_call_repeat_with(const struct stopped_call *call, const uint64_t *arguments)
{
	return stopped_call_write(call, arguments, true);
}

bool stopped_call_restore(const struct stopped_call *call)
{
	return stopped_call_write(call, call->arguments, false);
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

	/*
	 * Whether a 32-bit program was in a call cannot be told, so its first register is taken for
	 * a result.
	 */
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

#else

enum stopped_call_kind stopped_call_read(UNUSED struct stopped_call *call)
{
	return STOPPED_CALL_NONE;
}

#endif

#if !STOPPED_CALL_CAN_REPEAT

bool stopped_call_restart(UNUSED const struct stopped_call *call)
{
	return false;
}

bool stopped_call_repeat_with(UNUSED const struct stopped_call *call,
			      UNUSED const uint64_t *arguments)
{
	return false;
}

bool stopped_call_restore(UNUSED const struct stopped_call *call)
{
	return false;
}

#endif
