#include "host/interrupted_call.h"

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

#include "base/file.h"
#include "host/stopped_call.h"

static uint64_t call_peek(const struct stopped_call *call, uint64_t address)
{
	return (uint64_t)ptrace(PTRACE_PEEKDATA, call->thread, address, 0);
}

static uint64_t call_vector_bytes(const struct stopped_call *call, uint64_t vector, uint64_t count)
{
	uint64_t bytes = 0;

	for (uint64_t i = 0; i < MIN(count, IOV_MAX) && bytes <= (uint64_t)call->result; i++)
		bytes += call_peek(call, vector + i * sizeof(struct iovec) +
						 offsetof(struct iovec, iov_len));

	return bytes;
}

/* How many bytes the program asked the call to transfer. 0 for any other call. */
static uint64_t call_requested_bytes(const struct stopped_call *call)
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
static bool call_is_endless_device(int dir_fd, const char *name)
{
	struct stat file;

	return !fstatat(dir_fd, name, &file, 0) && S_ISCHR(file.st_mode) &&
	       major(file.st_rdev) == MEM_MAJOR && minor(file.st_rdev) >= 5 &&
	       minor(file.st_rdev) <= 9;
}

/* These devices stop only after whole pages. If the descriptor is not known, any open one counts.
 */
static bool call_may_read_endless_device(const struct stopped_call *call)
{
	AUTO_CLOSEDIR DIR *fds = NULL;
	const struct dirent *entry;
	char name[48];

	if (call->has_first_argument) {
		snprintf(name, sizeof(name), "%d/fd/%d", call->thread, (int)call->arguments[0]);
		return call_is_endless_device(call->proc_fd, name);
	}
	if (call->result % getpagesize())
		return false;

	snprintf(name, sizeof(name), "%d/fd", call->thread);
	fds = file_open_folder(call->proc_fd, name);
	while (fds && (entry = readdir(fds))) {
		if (call_is_endless_device(dirfd(fds), entry->d_name))
			return true;
	}
	return !fds;
}

/* A program that uses a non-blocking descriptor expects short counts. */
static bool call_blocks(const struct stopped_call *call, uint64_t message_flags)
{
	char name[48], text[128];
	const char *flags;

	if (message_flags & MSG_DONTWAIT)
		return false;
	if (!call->has_first_argument)
		return true;

	snprintf(name, sizeof(name), "%d/fdinfo/%d", call->thread, (int)call->arguments[0]);
	file_read(call->proc_fd, name, text, sizeof(text));
	flags = strstr(text, "flags:");
	return !(flags && strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static bool call_repair_short_count(const struct stopped_call *call)
{
	bool is_message = call->number == SYS_sendmsg || call->number == SYS_recvmsg;
	uint64_t flags = call->arguments[is_message ? 2 : 3];

	switch (call->number) {
	case SYS_getrandom:
		return stopped_call_restart(call, RESTART_ALWAYS);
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
		return !call_may_read_endless_device(call) ||
		       stopped_call_restart(call, RESTART_ALWAYS);
	}
}

bool interrupted_call_repair(int proc_fd, pid_t thread)
{
	struct stopped_call call = { .proc_fd = proc_fd, .thread = thread };

	switch (stopped_call_read(&call)) {
	case STOPPED_CALL_NONE:
		return true;
	case STOPPED_CALL_FOREIGN:
		return call.result <= 0 && call.result != -EINTR;
	case STOPPED_CALL_KNOWN:
		break;
	}

	/* close() has released its descriptor even when it gives EINTR, so it must not run again.
	 */
	if (call.result == -EINTR)
		return call.number != SYS_close &&
		       stopped_call_restart(&call, RESTART_UNLESS_HANDLED);
	if (call.result > 0 && (uint64_t)call.result < call_requested_bytes(&call))
		return call_repair_short_count(&call);

	return true;
}
