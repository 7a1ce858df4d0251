#include "host/zram.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "host/keyfile.h"

/*
 * The first figure is of no use: since Linux 6.12, pages of zeros are swapped without reaching
 * zram.
 */
int zram_read(int block_fd, const char *device, struct zram_use *use)
{
	char path[NAME_MAX + sizeof("/mm_stat")], text[256], *next;
	int err;

	if (!text_starts_with(device, "zram"))
		return -EMEDIUMTYPE;

	snprintf(path, sizeof(path), "%s/mm_stat", device);
	err = file_read(block_fd, path, text, sizeof(text));
	if (err)
		return err;

	strtoull(text, &next, 10);
	use->compressed_bytes = strtoull(next, &next, 10);
	use->taken_bytes = strtoull(next, NULL, 10);
	return 0;
}

uint64_t zram_read_total_bytes(int proc_fd, bool with_zswap)
{
	AUTO_CLOSEDIR DIR *devices = file_open_folder(AT_FDCWD, "/sys/block");
	const struct dirent *entry;
	uint64_t total_bytes = 0;
	char text[KEYFILE_BYTES];
	struct zram_use use;

	if (with_zswap && !file_read(proc_fd, "meminfo", text, sizeof(text)))
		total_bytes = keyfile_value(text, "Zswap");
	while (devices && (entry = readdir(devices))) {
		if (!zram_read(dirfd(devices), entry->d_name, &use))
			total_bytes += use.taken_bytes;
	}
	return total_bytes;
}
