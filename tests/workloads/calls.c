/*
 * calls NAME|all|list ROUNDS [sibling]
 * Makes a system call that a signal could cut, again and again, and exits with 1 at the first
 * result or byte that is not that of an undisturbed call. With 0 rounds it goes on until stdin is
 * readable, and prints a dot after each.
 *
 * Each round maps its buffer anew, so RSS rises inside the call while usage does not: under a cap,
 * the brake comes on in mid-call and is lifted again. With `sibling`, another thread does that.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>

#define BYTES (4L << 20)
#define CHUNK_BYTES 16384L
#define PIPE_BYTES (1L << 20)
#define PARTS 4
#define WAIT_MS 3
#define PROGRAM_SIGNAL SIGUSR1

enum channel {
	NONE,
	TO_PIPE,
	TO_SOCKET,
	FROM_SOCKET,
	FROM_ZERO,
	FROM_DATAGRAMS,
};

static const char *name;
static int memory_fd, file_fd, fd, peer_fd;
static char *buffer;
static struct iovec parts[PARTS];
static struct mmsghdr messages[PARTS];
static const struct timespec short_wait = { .tv_nsec = WAIT_MS * 1000000L };

static void check(bool ok, const char *what)
{
	if (ok)
		return;

	fprintf(stderr, "%s: %s (errno %d)\n", name, what, errno);
	_exit(1);
}

static char pattern[BYTES / 64 + CHUNK_BYTES];

/* The data repeats after a prime number of bytes, so that a part in the wrong place shows. */
static const char *data_at(long offset)
{
	return pattern + offset % 65521;
}

static void fill(char *into)
{
	for (long at = 0; at < BYTES; at += CHUNK_BYTES)
		memcpy(into + at, data_at(at), CHUNK_BYTES);
}

static void *drain(void *total)
{
	char chunk[CHUNK_BYTES];
	long size, *at = total;

	for (; (size = read(peer_fd, chunk, sizeof(chunk))) > 0; *at += size)
		check(!memcmp(chunk, data_at(*at), size), "wrong bytes have arrived");
	check(!size, "the reader has failed");
	return NULL;
}

static void *feed(void *total)
{
	for (long *at = total; *at < BYTES; *at += CHUNK_BYTES)
		check(write(peer_fd, data_at(*at), CHUNK_BYTES) == CHUNK_BYTES,
		      "the writer was cut");
	return NULL;
}

static void *feed_datagrams(void *total)
{
	for (long i = 0; i < PARTS; i++) {
		nanosleep(&short_wait, NULL);
		check(write(peer_fd, data_at(i), 100) == 100, "a datagram was not sent");
	}
	*(long *)total = BYTES;
	return NULL;
}

static struct msghdr *whole_message(void)
{
	static struct msghdr message;

	message = (struct msghdr){ .msg_iov = parts, .msg_iovlen = PARTS };
	return &message;
}

static long call_sendmmsg(void)
{
	long bytes = 0;

	for (int i = sendmmsg(fd, messages, PARTS, 0); i-- > 0;)
		bytes += messages[i].msg_len;
	return bytes;
}

static long call_recvmmsg(void)
{
	check(recvmmsg(fd, messages, PARTS, 0, NULL) == PARTS, "too few messages");
	for (long i = 0; i < PARTS; i++)
		check(!memcmp(parts[i].iov_base, data_at(i), 100), "a wrong message");
	return BYTES;
}

/* Each splice must move all that the pipe holds. */
static long call_splice(void)
{
	long bytes = 0;
	int ends[2];

	check(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES) > 0, "no large pipe");
	for (long at = 0; at < BYTES; at += PIPE_BYTES) {
		check(write(ends[1], buffer + at, PIPE_BYTES) == PIPE_BYTES,
		      "the pipe is not full");
		bytes += splice(ends[0], NULL, fd, NULL, BYTES, 0);
	}
	close(ends[0]);
	close(ends[1]);
	return bytes;
}

/* It asks for more than the file has, as programs that copy do. */
static long copy_to_file(bool by_sendfile)
{
	int target = open(".", O_TMPFILE | O_RDWR, 0600);
	off_t offset = 0;
	long bytes = by_sendfile ? sendfile(target, file_fd, &offset, 2 * BYTES) :
				   copy_file_range(file_fd, &offset, target, NULL, 2 * BYTES, 0);

	check(pread(target, buffer, BYTES, 0) == bytes && offset == bytes, "a wrong size");
	close(target);
	return bytes;
}

static int start_timer(int wait_ms)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);

	timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = wait_ms * 1000000L },
			NULL);
	return timer;
}

static long call_io_getevents(void)
{
	static aio_context_t context;
	struct io_event events[PARTS];
	struct iocb requests[PARTS];
	long count;

	check(context || !syscall(SYS_io_setup, PARTS, &context), "no AIO");
	for (int i = 0; i < PARTS; i++) {
		requests[i] = (struct iocb){ .aio_lio_opcode = IOCB_CMD_POLL,
					     .aio_fildes = start_timer(1 + i * WAIT_MS),
					     .aio_buf = POLLIN };
		syscall(SYS_io_submit, context, 1, &(struct iocb *){ &requests[i] });
	}
	count = syscall(SYS_io_getevents, context, PARTS, PARTS, events, NULL);
	for (long i = 0; i < count; i++)
		check(!close((int)((struct iocb *)events[i].obj)->aio_fildes),
		      "an event came twice");
	return count == PARTS ? BYTES : count;
}

static long call_io_uring_enter(void)
{
	static struct io_uring_params ring;
	static struct io_uring_sqe *requests;
	static unsigned int *words;
	static int ring_fd;
	unsigned int *head, *tail;
	int timer = start_timer(WAIT_MS);

	if (!requests) {
		ring_fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
		/* A container or a sysctl may forbid it, and then no program can use it. */
		if (ring_fd < 0 && (errno == EPERM || errno == ENOSYS))
			return BYTES;
		words = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);
		requests = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd,
				IORING_OFF_SQES);
	}
	*requests = (struct io_uring_sqe){ .opcode = IORING_OP_POLL_ADD,
					   .fd = timer,
					   .poll_events = POLLIN };
	words[ring.sq_off.tail / 4]++;
	check(syscall(SYS_io_uring_enter, ring_fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1,
	      "not submitted");

	head = &words[ring.cq_off.head / 4];
	tail = &words[ring.cq_off.tail / 4];
	close(timer);
	return ++*head == *tail ? BYTES : 0;
}

static long call_epoll_wait(void)
{
	int epoll = epoll_create1(0);
	long count = epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, WAIT_MS);

	close(epoll);
	return count ?: BYTES;
}

static long timed_out(long result)
{
	return result < 0 && errno == EAGAIN ? BYTES : result;
}

static long call_semtimedop(void)
{
	int set = semget(IPC_PRIVATE, 1, 0600);
	long result = timed_out(semtimedop(set, &(struct sembuf){ .sem_op = -1 }, 1, &short_wait));

	semctl(set, 0, IPC_RMID);
	return result;
}

static long call_sigtimedwait(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, PROGRAM_SIGNAL);
	return timed_out(sigtimedwait(&signals, NULL, &short_wait));
}

/* With a timeout, calls on a socket give EINTR instead of restarting. */
static long call_timed_recv(void)
{
	const struct timeval wait = { .tv_usec = WAIT_MS * 1000L };
	long result;
	int ends[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	result = timed_out(recv(ends[0], buffer, 1, 0));
	close(ends[0]);
	close(ends[1]);
	return result;
}

static long call_read_low_water(void)
{
	setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){ BYTES }, sizeof(int));
	return read(fd, buffer, BYTES);
}

#define CALLS(X)                                                            \
	X(write, TO_PIPE, write(fd, buffer, BYTES))                         \
	X(writev, TO_PIPE, writev(fd, parts, PARTS))                        \
	X(pwritev2, TO_SOCKET, pwritev2(fd, parts, PARTS, -1, 0))           \
	X(sendto, TO_SOCKET, send(fd, buffer, BYTES, 0))                    \
	X(sendmsg, TO_SOCKET, sendmsg(fd, whole_message(), 0))              \
	X(sendmmsg, TO_SOCKET, call_sendmmsg())                             \
	X(sendfile, TO_SOCKET, sendfile(fd, file_fd, &(off_t){ 0 }, BYTES)) \
	X(splice, TO_SOCKET, call_splice())                                 \
	X(sendfile_to_file, NONE, copy_to_file(true))                       \
	X(copy_file_range, NONE, copy_to_file(false))                       \
	X(recvfrom, FROM_SOCKET, recv(fd, buffer, BYTES, MSG_WAITALL))      \
	X(recvmsg, FROM_SOCKET, recvmsg(fd, whole_message(), MSG_WAITALL))  \
	X(read_low_water, FROM_SOCKET, call_read_low_water())               \
	X(recvmmsg, FROM_DATAGRAMS, call_recvmmsg())                        \
	X(read, FROM_ZERO, read(fd, buffer, BYTES))                         \
	X(pread, FROM_ZERO, pread(fd, buffer, BYTES, 0))                    \
	X(readv, FROM_ZERO, readv(fd, parts, PARTS))                        \
	X(preadv, FROM_ZERO, preadv(fd, parts, PARTS, 0))                   \
	X(preadv2, FROM_ZERO, preadv2(fd, parts, PARTS, -1, 0))             \
	X(getrandom, NONE, syscall(SYS_getrandom, buffer, BYTES, 0))        \
	X(fallocate, NONE, fallocate(memory_fd, 0, 0, BYTES) ?: BYTES)      \
	X(io_getevents, NONE, call_io_getevents())                          \
	X(io_uring_enter, NONE, call_io_uring_enter())                      \
	X(epoll_wait, NONE, call_epoll_wait())                              \
	X(semtimedop, NONE, call_semtimedop())                              \
	X(sigtimedwait, NONE, call_sigtimedwait())                          \
	X(timed_recv, NONE, call_timed_recv())                              \
	X(nanosleep, NONE, nanosleep(&short_wait, NULL) ?: BYTES)

#define FUNCTION(call, channel, expression) \
	static long make_##call(void)       \
	{                                   \
		return expression;          \
	}
#define ROW(call, channel, expression) { #call, channel, make_##call },

CALLS(FUNCTION)

static const struct call {
	const char *name;
	enum channel channel;
	long (*make)(void);
} calls[] = { CALLS(ROW) };

static char *map_memory(void)
{
	return mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
}

static void *grow(__attribute__((unused)) void *context)
{
	const volatile char *view = map_memory();

	for (long at = 0; at < BYTES; at += 4096)
		(void)view[at];
	return NULL;
}

static void open_channel(enum channel channel)
{
	int ends[2] = { -1, -1 };

	if (channel == TO_PIPE)
		check(!pipe(ends), "no pipe");
	else if (channel == FROM_ZERO)
		ends[1] = open("/dev/zero", O_RDONLY);
	else if (channel)
		socketpair(AF_UNIX, channel == FROM_DATAGRAMS ? SOCK_DGRAM : SOCK_STREAM, 0, ends);
	peer_fd = ends[0];
	fd = ends[1];
}

static void check_buffer(const struct call *call)
{
	static const char zeros[CHUNK_BYTES];
	bool is_copy = strstr(call->name, "file");

	for (long at = 0; at < BYTES; at += CHUNK_BYTES) {
		if (call->channel == FROM_SOCKET || is_copy)
			check(!memcmp(buffer + at, data_at(at), CHUNK_BYTES), "wrong bytes");
		if (call->channel == FROM_ZERO)
			check(!memcmp(buffer + at, zeros, CHUNK_BYTES), "bytes are left");
	}
}

static void make_round(const struct call *call, char *first_view, bool has_sibling, bool keeps_view)
{
	void *(*const peers[])(void *) = { [TO_PIPE] = drain,
					   [TO_SOCKET] = drain,
					   [FROM_SOCKET] = feed,
					   [FROM_DATAGRAMS] = feed_datagrams };
	pthread_t peer, sibling;
	long peer_bytes = 0;

	if (call->channel == FROM_SOCKET)
		memset(first_view, 0, BYTES);
	else
		fill(first_view);
	buffer = has_sibling || !keeps_view ? first_view : map_memory();
	for (long i = 0; i < PARTS; i++) {
		parts[i] = (struct iovec){ buffer + i * BYTES / PARTS, BYTES / PARTS };
		messages[i] =
			(struct mmsghdr){ .msg_hdr = { .msg_iov = &parts[i], .msg_iovlen = 1 } };
	}

	open_channel(call->channel);
	if (peers[call->channel])
		pthread_create(&peer, NULL, peers[call->channel], &peer_bytes);
	if (has_sibling)
		pthread_create(&sibling, NULL, grow, NULL);
	check(call->make() == BYTES, "the call was cut");
	close(fd);

	if (peers[call->channel])
		check(!pthread_join(peer, NULL) && peer_bytes == BYTES,
		      "the peer has a wrong count");
	if (has_sibling)
		pthread_join(sibling, NULL);
	close(peer_fd);
	check_buffer(call);
}

static bool goes_on(long round, long rounds)
{
	if (rounds)
		return round < rounds;

	return write(STDOUT_FILENO, ".", 1) == 1 &&
	       !poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0);
}

int main(int argc, char **argv)
{
	long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	bool is_known = false;
	char *first_view;

	name = argc > 1 ? argv[1] : "list";
	for (long i = 0; i < (long)sizeof(pattern); i++)
		pattern[i] = (char)(1 + i % 65521 % 251);
	memory_fd = memfd_create("calls", 0);
	check(!ftruncate(memory_fd, BYTES), "no memfd");
	first_view = map_memory();
	fill(first_view);
	file_fd = open(".", O_TMPFILE | O_RDWR, 0600);
	check(write(file_fd, first_view, BYTES) == BYTES, "no file");

	for (const struct call *call = calls; call < calls + sizeof(calls) / sizeof(*calls);
	     call++) {
		if (argc < 2 || !strcmp(argv[1], "list")) {
			is_known = puts(call->name) >= 0;
		} else if (!strcmp(argv[1], "all") || !strcmp(argv[1], call->name)) {
			is_known = true;
			name = call->name;
			for (long round = 0; goes_on(round, rounds); round++)
				make_round(call, first_view, argc > 3, rounds);
		}
	}
	return is_known ? 0 : 2;
}
