/*
 * leak KIND MIB KIB-PER-SECOND [NAME]: takes that much memory of one kind at a steady rate, and
 * then holds it. A rate of 0 is as fast as possible. KIND is heap, memfd, pipe, unix, tcp, or
 * file, which writes in the current folder.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define STEP_BYTES (64L << 10)
#define BUFFER_BYTES (1 << 20)

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(99);
	}
}

static int open_memfd(void)
{
	return memfd_create("leak", 0);
}

static int open_file(void)
{
	return mkstemp((char[]){ "leak.XXXXXX" });
}

static int open_pipe(void)
{
	int ends[2];

	check(!pipe2(ends, O_NONBLOCK), "pipe");
	fcntl(ends[1], F_SETPIPE_SZ, BUFFER_BYTES);
	return ends[1];
}

static int open_unix(void)
{
	int ends[2];

	check(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), "socketpair");
	setsockopt(ends[1], SOL_SOCKET, SO_SNDBUFFORCE, &(int){ BUFFER_BYTES }, sizeof(int));
	return ends[1];
}

/* Connects to a listener of its own, on the loopback interface, which never accepts. */
static int open_tcp(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	check(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1) &&
		      !getsockname(listener, (struct sockaddr *)&address, &size) &&
		      !connect(fd, (struct sockaddr *)&address, size),
	      "tcp");
	setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ BUFFER_BYTES }, sizeof(int));
	fcntl(fd, F_SETFL, O_NONBLOCK);
	return fd;
}

static const struct kind {
	const char *name;
	int (*open)(void); /* NULL for the heap */
} kinds[] = { { "heap", NULL },	     { "memfd", open_memfd }, { "file", open_file },
	      { "pipe", open_pipe }, { "unix", open_unix },   { "tcp", open_tcp },
	      { NULL, NULL } };

/* Returns how many bytes it has taken. A full pipe or socket is left, and another is opened. */
static long take_step(const struct kind *kind)
{
	static const char zeros[STEP_BYTES];
	static int fd = -1;
	volatile char *block;
	long written;

	if (kind->open) {
		written = write(fd, zeros, sizeof(zeros));
		if (written <= 0)
			fd = kind->open();
		return written > 0 ? written : 0;
	}

	block = mmap(NULL, STEP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(block != MAP_FAILED, "mmap");
	for (long at = 0; at < STEP_BYTES; at += 4096)
		block[at] = 1;
	return STEP_BYTES;
}

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	const struct kind *kind = kinds;
	double bytes_per_s, began_s = now_s();
	struct rlimit files;

	check(argc >= 4, "usage: leak KIND MIB KIB-PER-SECOND [NAME]");
	while (kind->name && strcmp(kind->name, argv[1]) != 0)
		kind++;
	check(kind->name != NULL, argv[1]);
	if (argc > 4)
		prctl(PR_SET_NAME, argv[4]);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);

	bytes_per_s = strtod(argv[3], NULL) * 1024;
	for (long taken = 0, total = strtol(argv[2], NULL, 10) << 20; taken < total;) {
		double ahead_s =
			bytes_per_s ? (double)taken / bytes_per_s - (now_s() - began_s) : 0;

		if (ahead_s > 0.005)
			usleep((useconds_t)(ahead_s * 1e6));
		taken += take_step(kind);
	}
	for (;;)
		pause();
}
