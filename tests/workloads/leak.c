/*
 * leak KIND MIB KIB-PER-SECOND [NAME]: takes that much memory of one kind at a steady rate, and
 * then holds it. A rate of 0 is as fast as possible. The table `kinds` lists the kinds. Files are
 * made in the current folder.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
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
#define PAGE_BYTES 4096L
#define LOCK_BYTES (4L << 20)

/* The address space that one page of page table entries covers. */
#define TABLE_SPAN_BYTES (2L << 20)

/* About what an idle thread takes: its two stacks and its task_struct. */
#define THREAD_BYTES (32L << 10)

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

static int open_deleted(void)
{
	return open(".", O_TMPFILE | O_RDWR, 0600);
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

static char *map(long bytes, int protection, int flags, int fd)
{
	char *block = mmap(NULL, (size_t)bytes, protection, flags, fd, 0);

	check(block != MAP_FAILED, "mmap");
	return block;
}

static long take_heap(void)
{
	volatile char *block =
		map(STEP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (long at = 0; at < STEP_BYTES; at += PAGE_BYTES)
		block[at] = 1;
	return STEP_BYTES;
}

/* A heap that zram cannot compress. */
static long take_noise(void)
{
	static uint64_t state = 1;
	uint64_t *block =
		(void *)map(STEP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (size_t i = 0; i < STEP_BYTES / sizeof(*block); i++) {
		state = state * UINT64_C(6364136223846793005) + 1;
		block[i] = state ^ state >> 32;
	}
	return STEP_BYTES;
}

/* The file must be on a disk. It is sparse, so nothing is written. */
static long take_locked(void)
{
	int fd = open("/tmp", O_TMPFILE | O_RDWR, 0600);

	check(fd >= 0 && !ftruncate(fd, LOCK_BYTES), "/tmp");
	check(!mlock(map(LOCK_BYTES, PROT_READ, MAP_SHARED, fd), LOCK_BYTES), "mlock");
	close(fd);
	return LOCK_BYTES;
}

/* Reading maps the kernel's page of zeros, so only the page tables take memory. */
static long take_tables(void)
{
	long bytes = STEP_BYTES / PAGE_BYTES * TABLE_SPAN_BYTES;
	char *block = map(bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	madvise(block, (size_t)bytes, MADV_NOHUGEPAGE);
	for (long at = 0; at < bytes; at += TABLE_SPAN_BYTES)
		(void)*(volatile char *)(block + at);
	return STEP_BYTES;
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static long take_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STEP_BYTES);
	return pthread_create(&thread, &attributes, idle, NULL) ? 0 : THREAD_BYTES;
}

/* A kind either opens something to write to, or takes a step by itself and returns its size. */
static const struct kind {
	const char *name;
	int (*open)(void);
	long (*take)(void);
} kinds[] = {
	{ "heap", NULL, take_heap },	  { "noise", NULL, take_noise },
	{ "locked", NULL, take_locked },  { "tables", NULL, take_tables },
	{ "threads", NULL, take_thread }, { "memfd", open_memfd, NULL },
	{ "file", open_file, NULL },	  { "deleted", open_deleted, NULL },
	{ "pipe", open_pipe, NULL },	  { "unix", open_unix, NULL },
	{ "tcp", open_tcp, NULL },	  { NULL, NULL, NULL },
};

/* Returns how many bytes it has taken. A full pipe or socket is left, and another is opened. */
static long take_step(const struct kind *kind)
{
	static const char zeros[STEP_BYTES];
	static int fd = -1;
	long written;

	if (kind->take)
		return kind->take();

	written = write(fd, zeros, sizeof(zeros));
	if (written <= 0)
		fd = kind->open();
	return written > 0 ? written : 0;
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
