#include "host/swap.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

/*
 * After its heading, each line of /proc/swaps has an escaped path, a type, and the size and the use
 * in KiB.
 */
void swap_keep_real(int proc_fd, struct memory_reading *reading)
{
	uint64_t total_bytes = 0, free_bytes = 0;
	char text[8 * KIB];
	char *rest = text;

	if (!reading->swap_total_bytes || file_read(proc_fd, "swaps", text, sizeof(text)))
		return;

	strsep(&rest, "\n");
	while (rest) {
		char *line = strsep(&rest, "\n"), *figures;
		const char *path = strtok_r(line, " \t", &figures);
		uint64_t size_kib, used_kib;

		if (!path || !strtok_r(NULL, " \t", &figures) ||
		    text_starts_with(basename(path), "zram"))
			continue;

		size_kib = strtoull(figures, &figures, 10);
		size_kib = MIN(size_kib, UNITS_MAX_BYTES / KIB);
		used_kib = strtoull(figures, NULL, 10);
		total_bytes += size_kib * KIB;
		free_bytes += saturating_sub(size_kib, used_kib) * KIB;
	}

	reading->swap_total_bytes = MIN(reading->swap_total_bytes, total_bytes);
	reading->swap_free_bytes =
		MIN(MIN(reading->swap_free_bytes, free_bytes), reading->swappable_bytes);
}
