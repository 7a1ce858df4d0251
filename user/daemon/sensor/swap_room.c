#include "daemon/sensor/swap_room.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "host/zram.h"

/*
 * zram is taken to have halved this much before its first page. Otherwise the first few pages would
 * decide what the whole device is worth.
 */
#define ZRAM_PRIOR_BYTES (4.0 * MIB)

/* zram's allocator wastes well under this part of the compressed size, once it is in steady use. */
#define ZRAM_WASTE 0.25

/*
 * The part of a page that swapping it out frees. What zram takes includes megabytes of nearly empty
 * blocks, one for each size of page, which further pages will fill at no cost.
 */
static double swap_room_yield(int block_fd, const char *device, uint64_t swapped_kib)
{
	struct zram_use use;
	int err = zram_read(block_fd, device, &use);
	double cost_bytes;

	if (err)
		return err == -EMEDIUMTYPE ? 1 : 0;

	cost_bytes = MIN((double)use.taken_bytes, (double)use.compressed_bytes * (1 + ZRAM_WASTE)) +
		     ZRAM_PRIOR_BYTES / 2;
	return MAX(1 - cost_bytes / ((double)swapped_kib * KIB + ZRAM_PRIOR_BYTES), 0);
}

/*
 * After its heading, each line of /proc/swaps has an escaped path, a type, and the size and the use
 * in KiB.
 */
void swap_room_limit(int proc_fd, int block_fd, struct memory_reading *reading)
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
		yield = swap_room_yield(block_fd, basename(path), used_kib);
		best_yield = MAX(best_yield, used_kib < size_kib ? yield : 0);

		/*
		 * The swap reserve can be a part of the total, so that is scaled too. It keeps at
		 * least half, or the reserve would shrink just as zram stops being of use.
		 */
		total_bytes += (uint64_t)((double)(size_kib * KIB) * MAX(yield, 0.5));
		free_bytes +=
			(uint64_t)((double)(saturating_sub(size_kib, used_kib) * KIB) * yield);
	}

	reading->swap_total_bytes = MIN(reading->swap_total_bytes, total_bytes);
	reading->swap_free_bytes = MIN(
		MIN(reading->swap_free_bytes, free_bytes),
		(uint64_t)((double)MIN(reading->swappable_bytes, UNITS_MAX_BYTES) * best_yield));
}
