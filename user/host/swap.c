#include "host/swap.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

/* Until zram holds this much, it is taken to halve what it gets. */
#define ZRAM_SAMPLE_BYTES (2 * MIB)

/*
 * The part of a page that swapping it out frees. The third figure of mm_stat is the memory that
 * zram takes. The first is of no use: since Linux 6.12, pages of zeros are swapped without reaching
 * zram.
 */
static double swap_yield(int block_fd, const char *device, uint64_t swapped_kib)
{
	char path[NAME_MAX + sizeof("/mm_stat")], text[256], *next = text;
	double taken_bytes = 0;

	if (!text_starts_with(device, "zram"))
		return 1;

	snprintf(path, sizeof(path), "%s/mm_stat", device);
	if (file_read(block_fd, path, text, sizeof(text)))
		return 0;
	if (swapped_kib < ZRAM_SAMPLE_BYTES / KIB)
		return 0.5;

	for (int i = 0; i < 3; i++)
		taken_bytes = (double)strtoull(next, &next, 10);
	return MAX(1 - taken_bytes / KIB / (double)swapped_kib, 0);
}

/*
 * After its heading, each line of /proc/swaps has an escaped path, a type, and the size and the use
 * in KiB.
 */
void swap_keep_real(int proc_fd, int block_fd, struct memory_reading *reading)
{
	uint64_t total_bytes = 0, free_bytes = 0;
	double best_yield = 0;
	char text[8 * KIB];
	char *rest = text;

	if (!reading->swap_total_bytes || file_read(proc_fd, "swaps", text, sizeof(text)))
		return;

	strsep(&rest, "\n");
	while (rest) {
		char *line = strsep(&rest, "\n"), *figures;
		const char *path = strtok_r(line, " \t", &figures);
		uint64_t size_kib, used_kib;
		double yield;

		if (!path || !strtok_r(NULL, " \t", &figures))
			continue;

		size_kib = strtoull(figures, &figures, 10);
		size_kib = MIN(size_kib, UNITS_MAX_BYTES / KIB);
		used_kib = strtoull(figures, NULL, 10);
		yield = swap_yield(block_fd, basename(path), used_kib);
		best_yield = MAX(best_yield, used_kib < size_kib ? yield : 0);
		total_bytes += size_kib * KIB;
		free_bytes +=
			(uint64_t)((double)(saturating_sub(size_kib, used_kib) * KIB) * yield);
	}

	reading->swap_total_bytes = MIN(reading->swap_total_bytes, total_bytes);
	reading->swap_free_bytes = MIN(
		MIN(reading->swap_free_bytes, free_bytes),
		(uint64_t)((double)MIN(reading->swappable_bytes, UNITS_MAX_BYTES) * best_yield));
}
