/*
 * faults ROUNDS
 * Does nothing but take page faults, and prints the nanoseconds that one takes. That is the median
 * over many short rounds, so a round that was interrupted does not count.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE 4096L
#define ROUND_PAGES 1024
#define MAX_ROUNDS 10000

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

static int compare(const void *a, const void *b)
{
	const double *first = a, *second = b;

	return (*first > *second) - (*first < *second);
}

int main(int argc, char **argv)
{
	static double rounds_ns[MAX_ROUNDS];
	long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	char *block = mmap(NULL, ROUND_PAGES * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (rounds < 1 || rounds > MAX_ROUNDS || block == MAP_FAILED)
		return 2;

	madvise(block, ROUND_PAGES * PAGE, MADV_NOHUGEPAGE);
	for (long round = 0; round < rounds; round++)
		rounds_ns[round] = time_round_ns(block);

	qsort(rounds_ns, (size_t)rounds, sizeof(*rounds_ns), compare);
	printf("%.1f\n", rounds_ns[rounds / 2] / ROUND_PAGES);
	return 0;
}
