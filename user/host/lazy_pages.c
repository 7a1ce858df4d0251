#include "host/lazy_pages.h"

#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>

#include "base/file.h"
#include "host/keyfile.h"

uint64_t lazy_pages_read_host_bytes(int proc_fd)
{
	char text[KEYFILE_BYTES];
	uint64_t pages;

	if (file_read(proc_fd, "vmstat", text, sizeof(text)) ||
	    keyfile_find(text, "pglazyfree", &pages))
		return UINT64_MAX;

	return pages * (uint64_t)getpagesize();
}

/* One call handles at most 2 GiB. */
static int lazy_pages_page_out(int pidfd, uintptr_t start, uintptr_t end)
{
	for (; start < end; start += GIB) {
		const struct iovec range = { (void *)start, MIN(end - start, GIB) };

		if (process_madvise(pidfd, &range, 1, MADV_PAGEOUT, 0) < 0)
			return last_error();
	}
	return 0;
}

/* In smaps, a mapping's line "start-end ..." is followed by Rss, and later by LazyFree. */
int lazy_pages_discard(int proc_fd, pid_t pid)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	AUTO_FCLOSE FILE *smaps = NULL;
	AUTO_FREE char *line = NULL;
	uintptr_t start = 0, end = 0;
	uint64_t rss_bytes = 0, lazy_bytes;
	struct sysinfo host = { 0 };
	size_t size = 0;
	char name[32];
	int err = 0;

	snprintf(name, sizeof(name), "%d/smaps", pid);
	smaps = pidfd < 0 ? NULL : file_open_stream(proc_fd, name);
	if (!smaps || sysinfo(&host))
		return last_error();

	while (err != -EPERM && getline(&line, &size, smaps) > 0) {
		char *rest;
		uintptr_t address = strtoul(line, &rest, 16);

		if (*rest == '-') {
			start = address;
			end = strtoul(rest + 1, NULL, 16);
		} else if (!keyfile_find(line, "LazyFree", &lazy_bytes)) {
			/*
			 * With swap, the mapping's other pages would be swapped out, so it must
			 * have few.
			 */
			if (lazy_bytes && (!host.totalswap || lazy_bytes >= rss_bytes / 16 * 15))
				err = lazy_pages_page_out(pidfd, start, end);
		} else {
			keyfile_find(line, "Rss", &rss_bytes);
		}
	}
	return err == -EPERM ? err : 0;
}
