#include "host/interrupted_call.h"

#ifdef __x86_64__

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/user.h>

#include "base/file.h"

/* The kernel's own results for a call that is to restart: always, or if no signal handler runs. */
#define ERESTARTNOINTR 513
#define ERESTARTNOHAND 514
/* The code segment of a 32-bit program, whose calls have other numbers. */
#define SEGMENT_32_BIT 0x23

struct call {
	int proc_fd;
	pid_t thread;
	long number;
	uint64_t arguments[4];
	int64_t result;
};

bool interrupted_call_is_supported(void)
{
	return true;
}

static uint64_t call_peek(const struct call *call, uint64_t address)
{
	return (uint64_t)ptrace(PTRACE_PEEKDATA, call->thread, address, 0);
}

static uint64_t call_vector_bytes(const struct call *call, uint64_t vector, uint64_t count)
{
	uint64_t bytes = 0;

	for (uint64_t i = 0; i < MIN(count, IOV_MAX) && bytes <= (uint64_t)call->result; i++)
		bytes += call_peek(call, vector + i * sizeof(struct iovec) +
						 offsetof(struct iovec, iov_len));

	return bytes;
}

/* How many bytes the program asked the call to transfer. 0 for any other call. */
static uint64_t call_requested_bytes(const struct call *call)
{
	const uint64_t *arguments = call->arguments;

	switch (call->number) {
	case SYS_getrandom:
		return arguments[1];
	case SYS_read:
	case SYS_pread64:
	case SYS_write:
	case SYS_sendto:
	case SYS_recvfrom:
		return arguments[2];
	case SYS_readv:
	case SYS_writev:
		return call_vector_bytes(call, arguments[1], arguments[2]);
	case SYS_sendmsg:
	case SYS_recvmsg:
		return call_vector_bytes(
			call, call_peek(call, arguments[1] + offsetof(struct msghdr, msg_iov)),
			call_peek(call, arguments[1] + offsetof(struct msghdr, msg_iovlen)));
	default:
		return 0;
	}
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom, which lose nothing by being read again. */
static bool call_reads_endless_device(const struct call *call)
{
	struct stat file;
	char name[48];

	snprintf(name, sizeof(name), "%d/fd/%d", call->thread, (int)call->arguments[0]);
	return !fstatat(call->proc_fd, name, &file, 0) && S_ISCHR(file.st_mode) &&
	       major(file.st_rdev) == MEM_MAJOR && minor(file.st_rdev) >= 5 &&
	       minor(file.st_rdev) <= 9;
}

/* A program that uses a non-blocking descriptor expects short counts. */
static bool call_blocks(const struct call *call, uint64_t message_flags)
{
	char name[48], text[128];
	const char *flags;

	snprintf(name, sizeof(name), "%d/fdinfo/%d", call->thread, (int)call->arguments[0]);
	file_read(call->proc_fd, name, text, sizeof(text));
	flags = strstr(text, "flags:");
	return !(message_flags & MSG_DONTWAIT) &&
	       !(flags && strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static bool call_restart(const struct call *call, long how)
{
	return !ptrace(PTRACE_POKEUSER, call->thread, offsetof(struct user, regs.rax), -how);
}

static bool call_repair_short_count(const struct call *call)
{
	bool is_message = call->number == SYS_sendmsg || call->number == SYS_recvmsg;
	uint64_t flags = call->arguments[is_message ? 2 : 3];

	switch (call->number) {
	case SYS_getrandom:
		return call_restart(call, ERESTARTNOINTR);
	case SYS_write:
	case SYS_writev:
		return !call_blocks(call, 0);
	case SYS_sendto:
	case SYS_sendmsg:
		return !call_blocks(call, flags);
	case SYS_recvfrom:
	case SYS_recvmsg:
		return !(flags & MSG_WAITALL) || !call_blocks(call, flags);
	default:
		/* A read of a file is never cut short, and one of a pipe or socket may always be.
		 */
		return !call_reads_endless_device(call) || call_restart(call, ERESTARTNOINTR);
	}
}

bool interrupted_call_repair(int proc_fd, pid_t thread)
{
	struct user_regs_struct registers;
	struct call call;

	if (ptrace(PTRACE_GETREGS, thread, 0, &registers) || (int64_t)registers.orig_rax < 0)
		return true;

	call = (struct call){ .proc_fd = proc_fd,
			      .thread = thread,
			      .number = (long)registers.orig_rax,
			      .arguments = { registers.rdi, registers.rsi, registers.rdx,
					     registers.r10 },
			      .result = (int64_t)registers.rax };
	if (registers.cs == SEGMENT_32_BIT)
		return call.result <= 0 && call.result != -EINTR;

	/* close() has released its descriptor even when it gives EINTR, so it must not run again.
	 */
	if (call.result == -EINTR)
		return call.number != SYS_close && call_restart(&call, ERESTARTNOHAND);
	if (call.result > 0 && (uint64_t)call.result < call_requested_bytes(&call))
		return call_repair_short_count(&call);

	return true;
}

#else

bool interrupted_call_is_supported(void)
{
	return false;
}

bool interrupted_call_repair(UNUSED int proc_fd, UNUSED pid_t thread)
{
	return false;
}

#endif
