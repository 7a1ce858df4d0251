/*
 * A workload that follows a script of steps from its arguments: hog touch 200 mark ready await go.
 * Sizes are MiB. The table at the end lists the steps.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB (1L << 20)
#define PAGE 4096L
#define HUGE_PAGE (2 * MIB)

static char **next_word;
static char *last_block;
static long last_bytes;
static atomic_long own_count, *count = &own_count;
static char **term_script;

static void run_script(void);

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		_exit(99);
	}
}

static const char *word(void)
{
	check(*next_word != NULL, "a step lacks its argument");
	return *next_word++;
}

static long number(void)
{
	return strtol(word(), NULL, 10);
}

static void sleep_ms(long ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * 1000000 };

	while (nanosleep(&left, &left))
		;
}

static char *map(long bytes, int flags, int fd)
{
	last_block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
	last_bytes = bytes;
	check(last_block != MAP_FAILED, "mmap");
	return last_block;
}

static char *map_private(long bytes, int advice)
{
	char *block = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	check(block != MAP_FAILED, "mmap");
	block += -(unsigned long)block % HUGE_PAGE;
	madvise(block, bytes, advice);
	last_block = block;
	last_bytes = bytes;
	return block;
}

/* A page is counted before it is touched: the brake may come on inside the fault. */
static void write_pages(volatile char *block, long bytes, long stride)
{
	for (long at = 0; at < bytes; at += stride) {
		*count += stride;
		for (long page = 0; page < stride; page += PAGE)
			block[at + page]++;
	}
}

static void touch(long bytes)
{
	write_pages(map_private(bytes, MADV_NOHUGEPAGE), bytes, PAGE);
}

static void step_touch(void)
{
	touch(number() * MIB);
}

static void step_churn(void)
{
	long times = number(), bytes = number() * MIB;

	while (times--) {
		touch(bytes);
		munmap(last_block, last_bytes);
	}
}

static void step_cycle(void)
{
	long bytes = number() * MIB, ms = number();

	for (;;) {
		touch(bytes);
		sleep_ms(ms);
		munmap(last_block, last_bytes);
		sleep_ms(ms);
	}
}

static void step_huge(void)
{
	long bytes = number() * MIB;

	write_pages(map_private(bytes, MADV_HUGEPAGE), bytes, HUGE_PAGE);
}

static void step_populate(void)
{
	map(number() * MIB, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
}

static void step_mlock(void)
{
	long bytes = number() * MIB;

	check(!mlock(map_private(bytes, MADV_NOHUGEPAGE), bytes), "mlock");
}

static void step_reserve(void)
{
	map_private(number() * MIB, MADV_NOHUGEPAGE);
}

static void step_shared(void)
{
	long bytes = number() * MIB;

	write_pages(map(bytes, MAP_SHARED | MAP_ANONYMOUS, -1), bytes, PAGE);
}

static void step_ramp(void)
{
	long mib = number(), ms_per_mib = number();

	while (mib--) {
		touch(MIB);
		sleep_ms(ms_per_mib);
	}
}

static void step_rewrite(void)
{
	write_pages(last_block, number() * MIB, PAGE);
}

static void step_read(void)
{
	for (long at = 0; at < last_bytes; at += PAGE)
		(void)((volatile char *)last_block)[at];
}

static long *swept_block, swept_pages;

/* Each page begins with its number. With noise, the rest of it cannot be compressed. */
static void number_pages(bool with_noise)
{
	long bytes = number() * MIB;
	unsigned long state = 1;

	last_block = map(last_bytes = bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	swept_block = (long *)(void *)last_block;
	for (swept_pages = 0; swept_pages < bytes / PAGE; swept_pages++) {
		long *page = swept_block + swept_pages * (PAGE / (long)sizeof(long));

		page[0] = swept_pages;
		for (size_t i = 1; with_noise && i < PAGE / sizeof(long); i++) {
			state = state * 6364136223846793005UL + 1442695040888963407UL;
			page[i] = (long)(state ^ state >> 29);
		}
	}
}

static void step_numbered(void)
{
	number_pages(false);
}

static void step_noise(void)
{
	number_pages(true);
}

static void step_sweep(void)
{
	for (long passes = number(); passes; passes--) {
		for (long i = 0; i < swept_pages; i++) {
			volatile long *page = swept_block + i * (PAGE / (long)sizeof(long));

			check(page[0] == i, "a page has changed");
			page[1]++;
		}
	}
}

static void step_free(void)
{
	munmap(last_block, last_bytes);
}

static void step_lazyfree(void)
{
	check(!madvise(last_block, last_bytes, MADV_FREE), "MADV_FREE");
}

static void step_lazy_parts(void)
{
	long parts = number(), bytes = number() * MIB;
	char *block = map_private(parts * bytes, MADV_NOHUGEPAGE);

	for (long part = 0; part < parts; part++) {
		write_pages(block + part * bytes, bytes, PAGE);
		check(!madvise(block + part * bytes, bytes, MADV_FREE), "MADV_FREE");
	}
	*count = 0;
}

static void step_rewrite_slowly(void)
{
	for (long at = 0, bytes = number() * MIB; at < bytes; at += MIB) {
		write_pages(last_block + at, MIB, PAGE);
		sleep_ms(2);
	}
}

static void step_views(void)
{
	long views = number(), bytes = number() * MIB;
	int fd = memfd_create("hog", 0);

	check(!ftruncate(fd, bytes), "ftruncate");
	while (views--)
		write_pages(map(bytes, MAP_SHARED, fd), bytes, PAGE);
}

static void *run_epoll(void *unused)
{
	struct epoll_event event;

	check(epoll_wait(epoll_create1(0), &event, 1, -1) >= 0, "epoll_wait");
	return unused;
}

static void step_epoll(void)
{
	pthread_t thread;

	check(!pthread_create(&thread, NULL, run_epoll, NULL), "thread");
}

static void step_undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void step_mapfile(void)
{
	int fd = open(word(), O_RDWR);

	check(fd >= 0, "open");
	map(lseek(fd, 0, SEEK_END), MAP_SHARED, fd);
	step_read();
}

static void step_lockfile(void)
{
	int fd = open(word(), O_RDONLY);

	last_bytes = lseek(fd, 0, SEEK_END);
	last_block = mmap(NULL, last_bytes, PROT_READ, MAP_SHARED, fd, 0);
	check(last_block != MAP_FAILED && !mlock(last_block, last_bytes), "lockfile");
}

static void step_lock(void)
{
	check(!mlock(last_block, last_bytes), "mlock");
}

static void write_file(int fd, long mib, long ms_per_mib)
{
	static char block[64 << 10];

	for (long blocks = 0; blocks < mib * 16; blocks++) {
		check(write(fd, block, sizeof(block)) == sizeof(block), "write");
		if (ms_per_mib && blocks % 16 == 0)
			sleep_ms(ms_per_mib);
	}
}

static void step_write(void)
{
	int fd = open(word(), O_WRONLY | O_CREAT, 0666);

	write_file(fd, number(), 0);
}

static void step_memfd(void)
{
	write_file(memfd_create("hog", 0), number(), 0);
}

static void step_memfd_slowly(void)
{
	write_file(memfd_create("hog", 0), number(), 5);
}

static void step_hugetlb(void)
{
	long bytes = number() * MIB;

	write_pages(map(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1), bytes, HUGE_PAGE);
}

static void *run_toucher(void *bytes)
{
	touch(*(long *)bytes);
	return NULL;
}

static void step_threads(void)
{
	long threads = number(), bytes = number() * MIB;
	pthread_t ids[16];

	for (long i = 0; i < threads; i++)
		pthread_create(&ids[i], NULL, run_toucher, &bytes);
	for (long i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

struct part {
	pthread_t thread;
	char *start;
	long bytes;
};

static void *run_part(void *context)
{
	const struct part *part = context;

	write_pages(part->start, part->bytes, PAGE);
	return NULL;
}

static void step_everywhere(void)
{
	static struct part parts[CPU_SETSIZE];
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	int fresh = !strcmp(word(), "touch");
	long bytes = number() * MIB;
	char *block = fresh ? map_private(bytes, MADV_NOHUGEPAGE) : last_block;
	pthread_attr_t pinned;

	pthread_attr_init(&pinned);
	for (long cpu = 0; cpu < cpus; cpu++) {
		cpu_set_t only = { 0 };

		CPU_SET(cpu, &only);
		pthread_attr_setaffinity_np(&pinned, sizeof(only), &only);
		parts[cpu].bytes = bytes / cpus / PAGE * PAGE;
		parts[cpu].start = block + cpu * parts[cpu].bytes;
		check(!pthread_create(&parts[cpu].thread, &pinned, run_part, &parts[cpu]),
		      "thread");
	}
	for (long cpu = 0; cpu < cpus; cpu++)
		pthread_join(parts[cpu].thread, NULL);
}

/* The children do the rest of the script, and the parent waits for them. */
static void step_fork(void)
{
	for (long children = number(); children; children--) {
		if (!fork())
			return;
	}
	while (wait(NULL) > 0)
		;
	_exit(0);
}

static void step_daemon(void)
{
	if (fork())
		_exit(0);
	setsid();
	if (fork())
		_exit(0);
}

static void *run_heir(void *leader)
{
	pthread_join(*(pthread_t *)leader, NULL);
	run_script();
	_exit(0);
}

/* Another thread does the rest of the script. */
static void step_leave(void)
{
	static pthread_t leader;
	pthread_t heir;

	leader = pthread_self();
	pthread_create(&heir, NULL, run_heir, &leader);
	pthread_exit(NULL);
}

static pid_t start_true(const char *how)
{
	char *const argv[] = { "/bin/true", NULL };
	pid_t pid = 0;

	if (!strcmp(how, "posix_spawn")) {
		posix_spawn(&pid, argv[0], NULL, NULL, argv, environ);
		return pid;
	}

	pid = strcmp(how, "vfork") ? fork() : vfork(); /* NOLINT: vfork is what is under test */
	if (!pid) {
		execv(argv[0], argv);
		_exit(1);
	}
	return pid;
}

static void step_spawn(void)
{
	const char *how = word();

	for (long times = number(); times; times--)
		check(waitpid(start_true(how), NULL, 0) > 0, how);
}

/* The child does the rest of the script, in the parent's address space. */
static void step_borrow(void)
{
	if (!vfork())	      /* NOLINT: vfork is what is under test */
		run_script(); /* NOLINT */
	_exit(0);
}

static bool heavy_items_hang;

static void step_heavy_hangs(void)
{
	heavy_items_hang = true;
}

/* For chunks (-n): each remaining word is an item. The item "heavy-N" allocates N MiB. */
static void step_items(void)
{
	while (*next_word) {
		bool is_heavy = !strncmp(*next_word, "heavy-", 6);

		if (is_heavy)
			touch(strtol(*next_word + 6, NULL, 10) * MIB);
		if (is_heavy && heavy_items_hang)
			pause();
		dprintf(STDOUT_FILENO, "%s\n", word());
	}
}

static void step_sleep(void)
{
	sleep_ms(number());
}

static void step_hang(void)
{
	for (;;)
		pause();
}

/*
 * On Linux pwrite() appends too, and leaves the offset at 0. So a look that happens to come before
 * the close() does not take a new mark for a log.
 */
static void step_mark(void)
{
	int fd = open(word(), O_WRONLY | O_CREAT | O_APPEND, 0666);
	char line[16];

	check(fd >= 0 && pwrite(fd, line, sprintf(line, "%d\n", getpid()), 0) > 0, "mark");
	close(fd);
}

static void step_await(void)
{
	const char *path = word();

	while (access(path, F_OK))
		sleep_ms(10);
}

static void step_count(void)
{
	int fd = open(word(), O_RDWR | O_CREAT, 0666);

	check(fd >= 0 && !ftruncate(fd, sizeof(*count)), "count");
	count = (atomic_long *)map(PAGE, MAP_SHARED, fd);
}

static void step_raise(void)
{
	raise((int)number());
}

static void step_say(void)
{
	dprintf(STDOUT_FILENO, "%s\n", word());
}

static void step_name(void)
{
	prctl(PR_SET_NAME, word());
}

static void step_exit(void)
{
	_exit((int)number());
}

static void on_term(int signal)
{
	next_word = term_script;
	run_script();
	_exit(128 + signal);
}

/* The steps up to "end" run when SIGTERM arrives. */
static void step_on_term(void)
{
	term_script = next_word;
	while (strcmp(word(), "end") != 0)
		;
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = on_term }, NULL);
}

/* Only the first attempt does the steps up to "end". */
static void step_first(void)
{
	const char *attempt = getenv("HIGHWATER_ATTEMPT");

	while (attempt && strcmp(attempt, "1") != 0 && strcmp(word(), "end") != 0)
		;
}

static void step_end(void)
{
}

static const struct {
	const char *name;
	void (*run)(void);
} steps[] = {
	{ "touch", step_touch }, /* SIZE: with 4 KiB pages */
	{ "churn", step_churn }, /* N SIZE: touches and frees it, N times */
	{ "cycle",
	  step_cycle }, /* SIZE MS: holds it and is without it, each for that long, for ever */
	{ "huge", step_huge },		   /* SIZE: with huge pages */
	{ "populate", step_populate },	   /* SIZE */
	{ "mlock", step_mlock },	   /* SIZE */
	{ "reserve", step_reserve },	   /* SIZE: of address space only */
	{ "shared", step_shared },	   /* SIZE: of shmem */
	{ "ramp", step_ramp },		   /* SIZE MS-PER-MIB */
	{ "threads", step_threads },	   /* N SIZE-EACH */
	{ "everywhere", step_everywhere }, /* touch|rewrite SIZE: split among all CPUs */
	{ "numbered", step_numbered },	   /* SIZE */
	{ "noise", step_noise },	   /* SIZE: numbered too, and incompressible */
	{ "sweep", step_sweep },	   /* N: checks and writes each of those pages, N times */
	{ "hugetlb", step_hugetlb },	   /* SIZE */
	{ "memfd", step_memfd },	   /* SIZE: written, and never mapped */
	{ "memfd-slowly", step_memfd_slowly }, /* SIZE */
	{ "write", step_write },	       /* PATH SIZE: the file stays open */
	{ "mapfile", step_mapfile },	       /* PATH: maps and reads it */
	{ "lockfile", step_lockfile },	       /* PATH: maps and locks it */
	{ "rewrite", step_rewrite },	       /* SIZE: of the last block, like the next four */
	{ "lock", step_lock },
	{ "read", step_read },
	{ "free", step_free },
	{ "lazyfree", step_lazyfree },
	{ "lazy-parts", step_lazy_parts },	   /* N SIZE: touches and lazily frees each */
	{ "rewrite-slowly", step_rewrite_slowly }, /* SIZE */
	{ "views", step_views }, /* N SIZE: maps one memfd N times, and touches each view */
	{ "epoll", step_epoll }, /* starts a thread that exits the process if epoll_wait fails */
	{ "undumpable", step_undumpable },
	{ "fork", step_fork }, /* N */
	{ "borrow", step_borrow },
	{ "daemon", step_daemon },
	{ "leave", step_leave },
	{ "spawn", step_spawn },	     /* fork|vfork|posix_spawn N: runs true */
	{ "items", step_items },	     /* ITEM...: prints each */
	{ "heavy-hangs", step_heavy_hangs }, /* before items, so that no poll misses a heavy one */
	{ "sleep", step_sleep },	     /* MS */
	{ "hang", step_hang },
	{ "mark", step_mark },	 /* PATH: appends the pid */
	{ "await", step_await }, /* PATH: until it exists */
	{ "count", step_count }, /* PATH: keeps the bytes touched there, as 8 bytes */
	{ "say", step_say },	 /* TEXT */
	{ "name", step_name },	 /* TEXT */
	{ "exit", step_exit },	 /* STATUS */
	{ "raise", step_raise }, /* SIGNAL */
	{ "on-term", step_on_term },
	{ "first", step_first },
	{ "end", step_end },
};

static void run_script(void)
{
	while (*next_word) {
		const char *name = word();
		size_t i = 0;

		while (strcmp(steps[i].name, name) != 0)
			check(++i < sizeof(steps) / sizeof(steps[0]), name);
		steps[i].run();
	}
}

int main(int argc, char **argv)
{
	next_word = argv + (argc > 0);
	run_script();
	return 0;
}
