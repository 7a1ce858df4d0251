/*
 * loop faults|timers|switches ROUNDS
 * Does nothing but one of these, and prints the nanoseconds that one takes. That is from the
 * fastest of many short rounds, since interrupts and a host's other guests only ever add time.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define ROUND_STEPS 256

static char *block;
static int timer_fd, to_echo[2], from_echo[2];

static void check(int ok)
{
	if (!ok) {
		perror("loop");
		exit(1);
	}
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Freeing the pages is timed too, because real programs also pay for it. */
static void take_faults(void)
{
	for (long page = 0; page < ROUND_STEPS; page++)
		((volatile char *)block)[page * PAGE] = 1;
	madvise(block, ROUND_STEPS * PAGE, MADV_DONTNEED);
}

/* Each timer is due at once, so it interrupts this process, which is the tick's costliest case. */
static void expire_timers(void)
{
	uint64_t count;

	for (int step = 0; step < ROUND_STEPS; step++) {
		check(!timerfd_settime(timer_fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 },
				       NULL));
		check(read(timer_fd, &count, sizeof(count)) > 0);
	}
}

static void switch_contexts(void)
{
	char byte = 0;

	for (int step = 0; step < ROUND_STEPS; step += 2)
		check(write(to_echo[1], &byte, 1) == 1 && read(from_echo[0], &byte, 1) == 1);
}

static void start_echo(void)
{
	char byte;

	check(!pipe(to_echo) && !pipe(from_echo));
	if (fork())
		return;

	close(to_echo[1]);
	while (read(to_echo[0], &byte, 1) == 1)
		check(write(from_echo[1], &byte, 1) == 1);
	_exit(0);
}

int main(int argc, char **argv)
{
	long rounds = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	void (*run_round)(void) = take_faults;
	double fastest_ns = INFINITY;

	if (rounds < 1)
		return 2;

	block = mmap(NULL, ROUND_STEPS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	timer_fd = timerfd_create(CLOCK_MONOTONIC, 0);
	check(block != MAP_FAILED && timer_fd >= 0);
	madvise(block, ROUND_STEPS * PAGE, MADV_NOHUGEPAGE);
	if (!strcmp(argv[1], "timers"))
		run_round = expire_timers;
	if (!strcmp(argv[1], "switches")) {
		run_round = switch_contexts;
		start_echo();
	}

	for (long round = 0; round < rounds; round++) {
		double began_ns = now_ns(), round_ns;

		run_round();
		round_ns = now_ns() - began_ns;
		if (round_ns < fastest_ns)
			fastest_ns = round_ns;
	}

	printf("%.1f\n", fastest_ns / ROUND_STEPS);
	return 0;
}
