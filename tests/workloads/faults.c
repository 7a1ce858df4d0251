/*
 * faults ROUNDS
 * Does nothing but take page faults, and prints the nanoseconds that one takes. That is from the
 * fastest of many short rounds, since interrupts and a host's other guests only ever add time.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE 4096L
#define ROUND_PAGES 256

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Freeing the pages is timed too, because real programs also pay for it. */
static double time_round_ns(char *block)
{
	double began_ns = now_ns();

	for (long page = 0; page < ROUND_PAGES; page++)
		((volatile char *)block)[page * PAGE] = 1;
	madvise(block, ROUND_PAGES * PAGE, MADV_DONTNEED);
	return now_ns() - began_ns;
}

int main(int argc, char **argv)
{
	double fastest_ns = INFINITY;
	long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	char *block = mmap(NULL, ROUND_PAGES * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (rounds < 1 || block == MAP_FAILED)
		return 2;

	madvise(block, ROUND_PAGES * PAGE, MADV_NOHUGEPAGE);
	for (long round = 0; round < rounds; round++) {
		double round_ns = time_round_ns(block);

		if (round_ns < fastest_ns)
			fastest_ns = round_ns;
	}

	printf("%.1f\n", fastest_ns / ROUND_PAGES);
	return 0;
}
