#include "host/tmpfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "host/tree.h"

static uint64_t tmpfs_file_bytes(int fds_fd, const char *name)
{
	AUTO_CLOSE int fd = -1;
	struct statfs filesystem;
	struct statx link, file;

	/* The link's own mode shows how the file was opened. */
	if (statx(fds_fd, name, AT_SYMLINK_NOFOLLOW, STATX_MODE, &link) ||
	    !(link.stx_mode & S_IWUSR) ||
	    statx(fds_fd, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_BLOCKS, &file) ||
	    !S_ISREG(file.stx_mode) || file.stx_dev_major)
		return 0;

	fd = openat(fds_fd, name, O_PATH | O_CLOEXEC);
	if (fd < 0 || fstatfs(fd, &filesystem) || filesystem.f_type != TMPFS_MAGIC)
		return 0;

	return file.stx_blocks * 512;
}

uint64_t tmpfs_open_bytes(int proc_fd, pid_t root)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	uint64_t total_bytes = 0;

	tree_list(proc_fd, root, &list);
	for (size_t i = 0; i < list.count; i++) {
		AUTO_CLOSEDIR DIR *fds = NULL;
		const struct dirent *entry;
		char name[32];

		snprintf(name, sizeof(name), "%d/fd", list.at[i].thread);
		fds = file_open_folder(proc_fd, name);
		while (fds && (entry = readdir(fds)))
			total_bytes += tmpfs_file_bytes(dirfd(fds), entry->d_name);
	}
	return total_bytes;
}
