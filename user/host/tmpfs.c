#include "host/tmpfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "host/tree.h"

/* Any more are left out, which makes the figure too low and never too high. */
#define MAX_FILES 1024
#define WANTED (STATX_TYPE | STATX_INO | STATX_BLOCKS | STATX_BTIME)

struct tmpfs_file {
	uint64_t device, inode;
	uint64_t bytes, older_bytes; /* older_bytes was there before the job */
	char *path;
	bool is_open;
};

static bool tmpfs_file_is(const struct tmpfs_file *file, const struct statx *status)
{
	return !status->stx_dev_major && file->device == status->stx_dev_minor &&
	       file->inode == status->stx_ino;
}

static bool tmpfs_holds(int fds_fd, const char *name)
{
	AUTO_CLOSE int fd = openat(fds_fd, name, O_PATH | O_CLOEXEC);
	struct statfs filesystem;

	return fd >= 0 && !fstatfs(fd, &filesystem) && filesystem.f_type == TMPFS_MAGIC;
}

static struct tmpfs_file *tmpfs_files_add(struct tmpfs_files *files, const struct statx *status)
{
	uint64_t born_ns =
		(uint64_t)status->stx_btime.tv_sec * SECOND_NS + status->stx_btime.tv_nsec;
	struct tmpfs_file *all = files->count < MAX_FILES ?
					 array_make_room(files->all, files->count, sizeof(*all)) :
					 NULL;

	if (!all)
		return NULL;

	files->all = all;
	all[files->count] =
		(struct tmpfs_file){ .device = status->stx_dev_minor, .inode = status->stx_ino };
	if (status->stx_mask & STATX_BTIME && born_ns < files->since_ns)
		all[files->count].older_bytes = status->stx_blocks * 512;
	return &all[files->count++];
}

static void tmpfs_files_note_descriptor(struct tmpfs_files *files, int fds_fd, const char *name)
{
	struct tmpfs_file *file = NULL;
	struct statx link, status;
	char path[PATH_MAX];
	ssize_t length;

	/* The mode of the link itself shows how the file was opened. */
	if (statx(fds_fd, name, AT_SYMLINK_NOFOLLOW, STATX_MODE, &link) ||
	    !(link.stx_mode & S_IWUSR) ||
	    statx(fds_fd, name, AT_STATX_DONT_SYNC, WANTED, &status) || !S_ISREG(status.stx_mode) ||
	    status.stx_dev_major)
		return;

	for (size_t i = 0; !file && i < files->count; i++)
		file = tmpfs_file_is(&files->all[i], &status) ? &files->all[i] : NULL;
	if (!file && tmpfs_holds(fds_fd, name))
		file = tmpfs_files_add(files, &status);
	if (!file)
		return;

	length = readlinkat(fds_fd, name, path, sizeof(path));
	free(file->path);
	file->path = length > 0 ? strndup(path, (size_t)length) : NULL;
	file->bytes = status.stx_blocks * 512;
	file->is_open = true;
}

static void tmpfs_files_note_open(struct tmpfs_files *files, int proc_fd, pid_t root)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	tree_list_except(proc_fd, root, files->skipped, &list);
	for (size_t i = 0; i < list.count; i++) {
		AUTO_CLOSEDIR DIR *fds = NULL;
		const struct dirent *entry;
		char name[32];

		snprintf(name, sizeof(name), "%d/fd", list.at[i].thread);
		fds = file_open_folder(proc_fd, name);
		while (fds && (entry = readdir(fds)))
			tmpfs_files_note_descriptor(files, dirfd(fds), entry->d_name);
	}
}

static bool tmpfs_file_find_by_path(struct tmpfs_file *file)
{
	struct statx status;

	if (!file->path || statx(AT_FDCWD, file->path, AT_STATX_DONT_SYNC, WANTED, &status) ||
	    !tmpfs_file_is(file, &status))
		return false;

	file->bytes = status.stx_blocks * 512;
	return true;
}

void tmpfs_files_update(struct tmpfs_files *files, int proc_fd, pid_t root)
{
	size_t kept = 0;

	tmpfs_files_note_open(files, proc_fd, root);
	files->bytes = 0;
	for (size_t i = 0; i < files->count; i++) {
		struct tmpfs_file file = files->all[i];

		if (!file.is_open && !tmpfs_file_find_by_path(&file)) {
			free(file.path);
			continue;
		}

		file.older_bytes = MIN(file.older_bytes, file.bytes);
		file.is_open = false;
		files->bytes += file.bytes - file.older_bytes;
		files->all[kept++] = file;
	}
	files->count = kept;
}

void tmpfs_files_free(struct tmpfs_files *files)
{
	while (files->count)
		free(files->all[--files->count].path);
	free(TAKE(files->all));
}
