#include "brake/forced_call.h"

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "brake/seize.h"

#define TRAP_STATUS (SIGTRAP | 0x80)
#define EXEC_STATUS (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define TRACING_OPTIONS (SEIZE_OPTIONS | PTRACE_O_TRACESYSGOOD)
#define VDSO_SEARCH_BYTES (16 * KIB)

#if defined(__x86_64__)

static const unsigned char instruction[] = { 0x0f, 0x05 };
#define INSTRUCTION_ALIGNMENT 1
#define RESULT(registers) ((registers).rax)

static void forced_call_load(forced_call_registers_t *registers, uint64_t address, long number,
			     const uint64_t *arguments)
{
	registers->rip = address;
	registers->rax = (uint64_t)number;
	registers->orig_rax = UINT64_MAX; /* or the kernel would restart an interrupted call */
	registers->rdi = arguments[0];
	registers->rsi = arguments[1];
	registers->rdx = arguments[2];
	registers->r10 = arguments[3];
	registers->r8 = arguments[4];
	registers->r9 = arguments[5];
}

#elif defined(__aarch64__)

static const unsigned char instruction[] = { 0x01, 0x00, 0x00, 0xd4 };
#define INSTRUCTION_ALIGNMENT 4
#define RESULT(registers) ((registers).regs[0])

/* Set after an indirect branch, when the next instruction must be a landing pad. */
#define BRANCH_TYPE_BITS (UINT64_C(3) << 10)

static void forced_call_load(forced_call_registers_t *registers, uint64_t address, long number,
			     const uint64_t *arguments)
{
	registers->pc = address;
	registers->pstate &= ~BRANCH_TYPE_BITS;
	registers->regs[8] = (uint64_t)number;
	memcpy(registers->regs, arguments, FORCED_CALL_ARGUMENTS * sizeof(*arguments));
}

#else

/* seize_find_obstacle() keeps every other architecture from coming here. */
static const unsigned char instruction[] = { 0 };
#define INSTRUCTION_ALIGNMENT 1
#define RESULT(registers) (-ENOSYS)
#define forced_call_load(...) abort()

#endif

static int forced_call_registers(enum __ptrace_request request, pid_t pid,
				 forced_call_registers_t *registers)
{
	struct iovec set = { registers, sizeof(*registers) };

	if (ptrace(request, pid, NT_PRSTATUS, &set))
		return last_error();

	return set.iov_len == sizeof(*registers) ? 0 : -ENOEXEC;
}

static void forced_call_set_mask(pid_t pid, uint64_t mask)
{
	ptrace(PTRACE_SETSIGMASK, pid, sizeof(mask), &mask);
}

static uint64_t forced_call_find_instruction(pid_t pid, uint64_t vdso_address)
{
	unsigned char code[VDSO_SEARCH_BYTES];
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	const struct iovec remote = { (void *)vdso_address, sizeof(code) };
	ssize_t size =
		process_vm_readv(pid, &(struct iovec){ code, sizeof(code) }, 1, &remote, 1, 0);

	for (ssize_t at = 0; at + (ssize_t)sizeof(instruction) <= size;
	     at += INSTRUCTION_ALIGNMENT) {
		if (!memcmp(code + at, instruction, sizeof(instruction)))
			return vdso_address + (uint64_t)at;
	}
	return 0;
}

int forced_call_begin(struct forced_call *forced, pid_t pid, uint64_t vdso_address)
{
	int err = forced_call_registers(PTRACE_GETREGSET, pid, &forced->own_registers);

	if (err)
		return err;

	forced->pid = pid;
	forced->instruction_address = forced_call_find_instruction(pid, vdso_address);
	if (!forced->instruction_address)
		return -ENOEXEC;
	if (ptrace(PTRACE_GETSIGMASK, pid, sizeof(forced->own_mask), &forced->own_mask) ||
	    ptrace(PTRACE_SETOPTIONS, pid, 0, TRACING_OPTIONS | PTRACE_O_EXITKILL))
		return last_error();

	forced_call_set_mask(pid, UINT64_MAX);
	return 0;
}

/*
 * Continues the thread, and returns the status of its next stop for ptrace, or -ESRCH. An exec
 * waits until the tracer has reaped the other threads, so this waits for any tracee. SIGSTOP cannot
 * be blocked: it is handed on, and takes effect at the detach.
 */
static int forced_call_continue(pid_t pid, enum __ptrace_request request)
{
	int status;

	ptrace(request, pid, 0, 0);
	for (;;) {
		pid_t thread = waitpid(-1, &status, __WALL | __WNOTHREAD);

		if ((thread < 0 && errno != EINTR) || (thread == pid && !WIFSTOPPED(status)))
			return -ESRCH;
		if (thread != pid)
			continue;
		if (status >> 16 || WSTOPSIG(status) == TRAP_STATUS)
			return status >> 8;

		ptrace(request, pid, 0, WSTOPSIG(status));
	}
}

/* Returns TRAP_STATUS as the thread enters or leaves a call, EXEC_STATUS, or -ESRCH. */
static int forced_call_advance(pid_t pid)
{
	int status;

	do
		status = forced_call_continue(pid, PTRACE_SYSCALL);
	while (status >> 8 == PTRACE_EVENT_STOP);
	return status;
}

static int forced_call_enter(struct forced_call *forced, long number, const uint64_t *arguments)
{
	forced_call_registers_t registers = forced->own_registers;

	forced_call_load(&registers, forced->instruction_address, number, arguments);
	if (forced_call_registers(PTRACE_SETREGSET, forced->pid, &registers))
		return -ESRCH;

	return forced_call_advance(forced->pid) == TRAP_STATUS ? 0 : -ESRCH;
}

static int64_t forced_call_result(pid_t pid, int status)
{
	forced_call_registers_t registers;

	if (status != TRAP_STATUS || forced_call_registers(PTRACE_GETREGSET, pid, &registers))
		return -ESRCH;

	return (int64_t)RESULT(registers);
}

int64_t forced_call_make(struct forced_call *forced, long number,
			 const uint64_t arguments[FORCED_CALL_ARGUMENTS])
{
	return forced_call_enter(forced, number, arguments) ?:
		       forced_call_result(forced->pid, forced_call_advance(forced->pid));
}

int forced_call_exec(struct forced_call *forced, uint64_t path, uint64_t argv, uint64_t envp)
{
	int status = forced_call_enter(forced, SYS_execve,
				       (uint64_t[FORCED_CALL_ARGUMENTS]){ path, argv, envp });

	if (status)
		return status;

	/* Freeing the old memory takes long, and the new program needs no tracer. */
	forced_call_set_mask(forced->pid, 0);
	ptrace(PTRACE_SETOPTIONS, forced->pid, 0, TRACING_OPTIONS);
	status = forced_call_advance(forced->pid);
	if (status == EXEC_STATUS)
		return 0;

	ptrace(PTRACE_SETOPTIONS, forced->pid, 0, TRACING_OPTIONS | PTRACE_O_EXITKILL);
	forced_call_set_mask(forced->pid, UINT64_MAX);
	return (int)forced_call_result(forced->pid, status);
}

/* The kernel restarts the program's own call only on the way out of an interrupt's stop. */
void forced_call_end(struct forced_call *forced)
{
	if (ptrace(PTRACE_INTERRUPT, forced->pid, 0, 0) ||
	    forced_call_continue(forced->pid, PTRACE_CONT) < 0)
		return;

	forced_call_registers(PTRACE_SETREGSET, forced->pid, &forced->own_registers);
	forced_call_set_mask(forced->pid, forced->own_mask);
	ptrace(PTRACE_SETOPTIONS, forced->pid, 0, SEIZE_OPTIONS);
}
