#include "brake/interrupted_call.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/major.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "brake/whole_calls.h"
#include "host/descriptor.h"

/* The kernel's MAX_RW_COUNT: no call transfers more. */
#define MOST_BYTES ((uint64_t)INT_MAX & ~((uint64_t)getpagesize() - 1))

/* The minor numbers from /dev/zero to /dev/urandom. */
#define FIRST_ENDLESS_MINOR 5
#define LAST_ENDLESS_MINOR 9

/* Where a call has the size of its work. Most are in the second and third argument. */
enum shape {
	SHAPE_BUFFER,
	SHAPE_VECTOR,
	SHAPE_MESSAGE,
	SHAPE_OWN, /* see call_rest_of_own_shape() */
};

struct transfer {
	long number;
	enum shape shape;
	bool reads;
	/* Which argument holds these, or 0. */
	unsigned char offset, message_flags;
};

static const struct transfer transfers[] = {
	{ SYS_read, SHAPE_BUFFER, .reads = true },
	{ SYS_pread64, SHAPE_BUFFER, .reads = true, .offset = 3 },
	{ SYS_recvfrom, SHAPE_BUFFER, .reads = true, .message_flags = 3 },
	{ SYS_readv, SHAPE_VECTOR, .reads = true },
	{ SYS_preadv, SHAPE_VECTOR, .reads = true, .offset = 3 },
	{ SYS_preadv2, SHAPE_VECTOR, .reads = true, .offset = 3 },
	{ SYS_recvmsg, SHAPE_MESSAGE, .reads = true, .message_flags = 2 },
	{ SYS_write, SHAPE_BUFFER, .reads = false },
	{ SYS_pwrite64, SHAPE_BUFFER, .offset = 3 },
	{ SYS_sendto, SHAPE_BUFFER, .message_flags = 3 },
	{ SYS_writev, SHAPE_VECTOR, .reads = false },
	{ SYS_pwritev, SHAPE_VECTOR, .offset = 3 },
	{ SYS_pwritev2, SHAPE_VECTOR, .offset = 3 },
	{ SYS_sendmsg, SHAPE_MESSAGE, .message_flags = 2 },
	{ SYS_sendmmsg, SHAPE_OWN, .message_flags = 3 },
	{ SYS_recvmmsg, SHAPE_OWN, .reads = true },
	{ SYS_getrandom, SHAPE_OWN, .reads = true },
	{ SYS_sendfile, SHAPE_OWN, .reads = false },
	{ SYS_splice, SHAPE_OWN, .reads = false },
	{ SYS_copy_file_range, SHAPE_OWN, .reads = false },
	{ SYS_io_getevents, SHAPE_OWN, .reads = true },
	{ SYS_io_pgetevents, SHAPE_OWN, .reads = true },
	{ SYS_io_uring_enter, SHAPE_OWN, .reads = true },
};

/* What the remainder of a vector needs in the thread's memory. */
struct scratch {
	struct mmsghdr message;
	struct iovec piece;
};

static const struct transfer *call_find_transfer(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++) {
		if (transfers[i].number == number)
			return &transfers[i];
	}
	return NULL;
}

static uint64_t call_peek(const struct stopped_call *call, uint64_t address)
{
	return (uint64_t)ptrace(PTRACE_PEEKDATA, call->thread, address, 0);
}

static uint64_t call_scratch_address(const struct stopped_call *call)
{
	return (call->free_stack - sizeof(struct scratch)) / sizeof(long) * sizeof(long);
}

static bool call_write_scratch(const struct stopped_call *call, struct iovec piece)
{
	uint64_t address = call_scratch_address(call);
	long words[sizeof(struct scratch) / sizeof(long)];
	const struct scratch scratch = {
		.message.msg_hdr = { .msg_iov = (void *)(address + offsetof(struct scratch, piece)),
				     .msg_iovlen = 1 },
		.piece = piece
	};

	memcpy(words, &scratch, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (ptrace(PTRACE_POKEDATA, call->thread, address + i * sizeof(long), words[i]))
			return false;
	}
	return true;
}

/* Advances the count in *left, and the address in *items unless that is NULL. */
static enum call_state call_advance(const struct stopped_call *call, uint64_t *items,
				    uint64_t item_bytes, uint64_t *left)
{
	uint64_t done = (uint64_t)call->result;

	*left = saturating_sub(MIN(*left, MOST_BYTES), done);
	if (items)
		*items += done * item_bytes;
	return *left ? CALL_UNFINISHED : CALL_WHOLE;
}

/* The remainder is what is left of one element. Later elements get remainders of their own. */
static enum call_state call_rest_of_vector(const struct stopped_call *call, uint64_t vector,
					   uint64_t count, uint64_t done_bytes)
{
	uint64_t allowed_bytes = saturating_sub(MOST_BYTES, done_bytes);

	for (uint64_t i = 0; allowed_bytes && i < MIN(count, IOV_MAX); i++) {
		uint64_t element = vector + i * sizeof(struct iovec);
		uint64_t bytes = call_peek(call, element + offsetof(struct iovec, iov_len));

		if (done_bytes < bytes) {
			const struct iovec piece = { (void *)(call_peek(call, element) +
							      done_bytes),
						     MIN(bytes - done_bytes, allowed_bytes) };

			return call_write_scratch(call, piece) ? CALL_UNFINISHED : CALL_SPOILED;
		}
		done_bytes -= bytes;
	}
	return CALL_WHOLE;
}

static enum call_state call_rest_of_message(const struct stopped_call *call, uint64_t message,
					    uint64_t done_bytes, struct call_remainder *rest)
{
	rest->arguments[1] = call_scratch_address(call);
	return call_rest_of_vector(
		call, call_peek(call, message + offsetof(struct msghdr, msg_iov)),
		call_peek(call, message + offsetof(struct msghdr, msg_iovlen)), done_bytes);
}

/* On a stream, the last message that sendmmsg() counts may have been sent only in part. */
static enum call_state call_rest_of_messages(const struct stopped_call *call,
					     struct call_remainder *rest)
{
	uint64_t last = call->arguments[1] + (uint64_t)(call->result - 1) * sizeof(struct mmsghdr);
	uint64_t length_address = last + offsetof(struct mmsghdr, msg_len);
	enum call_state state =
		call_rest_of_message(call, last, (uint32_t)call_peek(call, length_address), rest);

	if (state != CALL_WHOLE) {
		rest->arguments[2] = 1;
		rest->length_address = length_address;
		return state;
	}

	rest->arguments[1] = call->arguments[1];
	rest->arguments[2] = MIN((uint32_t)call->arguments[2], IOV_MAX);
	return call_advance(call, &rest->arguments[1], sizeof(struct mmsghdr), &rest->arguments[2]);
}

static struct descriptor call_descriptor(const struct stopped_call *call, size_t argument)
{
	return (struct descriptor){ .proc_fd = call->proc_fd,
				    .pid = call->pid,
				    .thread = call->thread,
				    .number = argument || call->has_first_argument ?
						      (int)call->arguments[argument] :
						      -1 };
}

/* A copy into a pipe ends when that is full. Its remainder could wait for the thread itself. */
static enum call_state call_rest_of_copy(const struct stopped_call *call, size_t target,
					 uint64_t *left_bytes)
{
	const struct descriptor descriptor = call_descriptor(call, target);
	struct statx file;

	if (call_advance(call, NULL, 0, left_bytes) == CALL_WHOLE)
		return CALL_WHOLE;
	if (descriptor_stat(&descriptor, &file))
		return CALL_SPOILED;

	return S_ISFIFO(file.stx_mode) ? CALL_WHOLE : CALL_UNFINISHED;
}

static enum call_state call_rest_of_own_shape(const struct stopped_call *call,
					      struct call_remainder *rest)
{
	uint64_t *arguments = rest->arguments;

	switch (call->number) {
	case SYS_getrandom:
		return call_advance(call, &arguments[0], 1, &arguments[1]);
	case SYS_sendfile:
		return call_rest_of_copy(call, 0, &arguments[3]);
	case SYS_splice:
		/* The whole call would not have waited for more to enter the pipe. */
		arguments[5] |= SPLICE_F_NONBLOCK;
		return call_rest_of_copy(call, 2, &arguments[4]);
	case SYS_copy_file_range:
		return call_advance(call, NULL, 0, &arguments[4]);
	case SYS_sendmmsg:
		return call_rest_of_messages(call, rest);
	case SYS_recvmmsg:
		/* The kernel stores the interruption as the socket's error, for the next call. */
		arguments[2] = (uint32_t)arguments[2];
		arguments[3] |= arguments[3] & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
		if (arguments[4] && !call_peek(call, arguments[4]) &&
		    !call_peek(call, arguments[4] + offsetof(struct timespec, tv_nsec)))
			return CALL_WHOLE;
		return call_advance(call, &arguments[1], sizeof(struct mmsghdr), &arguments[2]);
	case SYS_io_uring_enter:
		/* It returns how many it has submitted, whether or not its wait was cut. */
		arguments[1] = 0;
		return (uint32_t)call->result == (uint32_t)call->arguments[1] &&
				       (uint32_t)arguments[2] &&
				       arguments[3] & IORING_ENTER_GETEVENTS ?
			       CALL_UNFINISHED :
			       CALL_WHOLE;
	default:
		call_advance(call, &arguments[3], sizeof(struct io_event), &arguments[2]);
		return call_advance(call, NULL, 0, &arguments[1]);
	}
}

/* A read of a stream waits for more only with MSG_WAITALL or SO_RCVLOWAT. */
static enum call_state call_judge_short_receive(const struct stopped_call *call, uint64_t flags)
{
	const struct descriptor descriptor = call_descriptor(call, 0);
	bool has_control =
		call->number == SYS_recvmsg &&
		call_peek(call, call->arguments[1] + offsetof(struct msghdr, msg_control));
	int type;

	if (!(flags & MSG_WAITALL) &&
	    descriptor_socket_option(&descriptor, SO_RCVLOWAT) <= call->result)
		return CALL_WHOLE;

	type = descriptor_socket_option(&descriptor, SO_TYPE);
	if (type >= 0 && type != SOCK_STREAM)
		return CALL_WHOLE;

	/* A remainder would lose control messages, or peek at the same bytes again. */
	return type < 0 || has_control || flags & MSG_PEEK ? CALL_SPOILED : CALL_UNFINISHED;
}

static bool call_is_terminal_major(uint32_t major)
{
	return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
	       (major >= UNIX98_PTY_SLAVE_MAJOR &&
		major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);
}

/* A read of a file is never cut, and one of a pipe or a terminal returns what has arrived. */
static enum call_state call_judge_short_read(const struct stopped_call *call)
{
	const struct descriptor descriptor = call_descriptor(call, 0);
	struct statx file;

	/* The endless devices stop only after whole pages. */
	if (descriptor_stat(&descriptor, &file))
		return call->result % getpagesize() ? CALL_WHOLE : CALL_SPOILED;
	if (S_ISSOCK(file.stx_mode))
		return call_judge_short_receive(call, 0);
	if (!S_ISCHR(file.stx_mode) || call_is_terminal_major(file.stx_rdev_major))
		return CALL_WHOLE;

	return file.stx_rdev_major == MEM_MAJOR && file.stx_rdev_minor >= FIRST_ENDLESS_MINOR &&
			       file.stx_rdev_minor <= LAST_ENDLESS_MINOR ?
		       CALL_UNFINISHED :
		       CALL_SPOILED;
}

static enum call_state call_rest_of_transfer(const struct stopped_call *call,
					     const struct transfer *transfer,
					     struct call_remainder *rest)
{
	uint64_t *arguments = rest->arguments;
	uint64_t done_bytes = (uint64_t)call->result;
	enum call_state state;

	/* To preadv2() and pwritev2(), -1 means the file's own offset. */
	if (transfer->offset && arguments[transfer->offset] != UINT64_MAX)
		arguments[transfer->offset] += done_bytes;
	/* A send that has sent something raises no SIGPIPE. */
	if (transfer->message_flags && !transfer->reads)
		arguments[transfer->message_flags] |= MSG_NOSIGNAL;

	if (transfer->shape == SHAPE_OWN)
		return call_rest_of_own_shape(call, rest);

	if (transfer->shape == SHAPE_BUFFER) {
		state = call_advance(call, &arguments[1], 1, &arguments[2]);
	} else if (transfer->shape == SHAPE_MESSAGE) {
		state = call_rest_of_message(call, arguments[1], done_bytes, rest);
	} else {
		state = call_rest_of_vector(call, arguments[1], arguments[2], done_bytes);
		arguments[1] = call_scratch_address(call) + offsetof(struct scratch, piece);
		arguments[2] = 1;
	}
	if (state == CALL_WHOLE || !transfer->reads)
		return state;

	switch (transfer->message_flags ?
			call_judge_short_receive(call, arguments[transfer->message_flags]) :
			call_judge_short_read(call)) {
	case CALL_WHOLE:
		return CALL_WHOLE;
	case CALL_UNFINISHED:
		return state;
	default:
		return CALL_SPOILED;
	}
}

/* For a call that has returned no error. 0 means success, or the end of a file. */
static enum call_state call_judge_result(const struct stopped_call *call,
					 struct call_remainder *rest)
{
	const struct transfer *transfer = call_find_transfer(call->number);

	*rest = (struct call_remainder){ 0 };
	memcpy(rest->arguments, call->arguments, sizeof(rest->arguments));
	if (!call->result && call->number != SYS_io_uring_enter)
		return CALL_WHOLE;
	if (transfer)
		return call_rest_of_transfer(call, transfer, rest);

	return whole_calls_include(call->number) ? CALL_WHOLE : CALL_SPOILED;
}

enum call_state interrupted_call_examine(struct stopped_call *call, struct call_remainder *rest)
{
	enum stopped_call_kind kind = stopped_call_read(call);
	enum call_state state;

	if (kind == STOPPED_CALL_NONE || (call->result < 0 && call->result != -EINTR))
		return CALL_WHOLE;
	if (kind == STOPPED_CALL_FOREIGN)
		return call->result ? CALL_SPOILED : CALL_WHOLE;

	if (call->result == -EINTR) {
		bool has_done_nothing =
			whole_calls_include(call->number) || call_find_transfer(call->number);

		return has_done_nothing && stopped_call_restart(call) ? CALL_WHOLE : CALL_SPOILED;
	}

	state = call_judge_result(call, rest);
	return state == CALL_UNFINISHED && !STOPPED_CALL_CAN_REPEAT ? CALL_SPOILED : state;
}

void interrupted_call_add(struct stopped_call *call, const struct call_remainder *rest,
			  int64_t result)
{
	uint64_t sent_address = call_scratch_address(call) + offsetof(struct mmsghdr, msg_len);

	/* msg_len is the low half of a word, and the sum cannot carry into the padding. */
	if (rest->length_address)
		ptrace(PTRACE_POKEDATA, call->thread, rest->length_address,
		       call_peek(call, rest->length_address) +
			       (uint32_t)call_peek(call, sent_address));
	else
		call->result += result;
}

/* The file holds the call's number and arguments, or -1 outside a call. It lacks the result. */
bool interrupted_call_is_whole_if_frozen(int proc_fd, pid_t pid, pid_t thread)
{
	struct stopped_call call = { .proc_fd = proc_fd,
				     .pid = pid,
				     .thread = thread,
				     .has_first_argument = true,
				     .result = 1 };
	struct call_remainder rest;
	char name[32], text[256], *next;
	int err;

	snprintf(name, sizeof(name), "%d/syscall", thread);
	err = file_read(proc_fd, name, text, sizeof(text));
	call.number = strtol(text, &next, 10);
	if (err || next == text)
		return err == -ENOENT || err == -ESRCH;

	for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++)
		call.arguments[i] = strtoull(next, &next, 16);
	return call.number < 0 || call_judge_result(&call, &rest) == CALL_WHOLE;
}
