#include "host/tmpfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "host/mapping.h"
#include "host/tree.h"

/* Files beyond this many are left out, so the figure may be too low, but never too high. */
#define MAX_FILES 1024
#define WANTED (STATX_TYPE | STATX_INO | STATX_BLOCKS | STATX_BTIME)

/* No file system has this number. A segment's inode is its id. */
#define SEGMENT_DEVICE 0

/* The places of some columns of /proc/sysvipc/shm. */
enum {
	SEGMENT_ID = 1,
	SEGMENT_CREATOR = 4,
	SEGMENT_CHANGED_S = 13,
	SEGMENT_RSS_BYTES,
	SEGMENT_COLUMNS
};

struct tmpfs_file {
	uint64_t device, inode;
	uint64_t bytes, older_bytes; /* older_bytes was there before the job */
	char *path;
	bool is_seen; /* by this update */
	bool is_mapped, is_undated;
};

static struct tmpfs_file *tmpfs_files_find(const struct tmpfs_files *files, uint64_t device,
					   uint64_t inode)
{
	for (size_t i = 0; i < files->count; i++) {
		if (files->all[i].device == device && files->all[i].inode == inode)
			return &files->all[i];
	}
	return NULL;
}

/* Adds the file or updates its size, and returns its entry. The caller sets the path. */
static struct tmpfs_file *tmpfs_files_note(struct tmpfs_files *files, const struct tmpfs_file *seen)
{
	struct tmpfs_file *file = tmpfs_files_find(files, seen->device, seen->inode), *all;

	if (file) {
		file->bytes = seen->bytes;
		return file;
	}

	all = files->count < MAX_FILES ? array_make_room(files->all, files->count, sizeof(*all)) :
					 NULL;
	if (!all)
		return NULL;

	files->all = all;
	all[files->count] = *seen;
	all[files->count].path = NULL;
	return &all[files->count++];
}

static void tmpfs_file_set_path(struct tmpfs_file *file, const char *path)
{
	free(file->path);
	file->path = path ? strdup(path) : NULL;
}

static bool tmpfs_holds(int folder_fd, const char *name)
{
	AUTO_CLOSE int fd = openat(folder_fd, name, O_PATH | O_CLOEXEC);
	struct statfs filesystem;

	return fd >= 0 && !fstatfs(fd, &filesystem) && filesystem.f_type == TMPFS_MAGIC;
}

/* Returns whether `name` leads to a regular file of tmpfs. */
static bool tmpfs_files_look_at(const struct tmpfs_files *files, int folder_fd, const char *name,
				struct tmpfs_file *seen)
{
	struct statx status;
	uint64_t born_ns;

	if (statx(folder_fd, name, AT_STATX_DONT_SYNC, WANTED, &status) ||
	    !S_ISREG(status.stx_mode) || status.stx_dev_major)
		return false;

	*seen = (struct tmpfs_file){ .device = status.stx_dev_minor,
				     .inode = status.stx_ino,
				     .bytes = status.stx_blocks * 512 };
	born_ns = statx_birth_ns(&status);
	seen->is_undated = !born_ns;
	if (!seen->is_undated && born_ns < files->since_ns)
		seen->older_bytes = seen->bytes;
	return tmpfs_files_find(files, seen->device, seen->inode) || tmpfs_holds(folder_fd, name);
}

static void tmpfs_files_note_descriptor(struct tmpfs_files *files, int fds_fd, const char *name)
{
	struct tmpfs_file seen, *file;
	char path[PATH_MAX];
	struct statx link;
	ssize_t length;

	/* The mode of the link itself shows how the file was opened. */
	if (statx(fds_fd, name, AT_SYMLINK_NOFOLLOW, STATX_MODE, &link) ||
	    !(link.stx_mode & S_IWUSR) || !tmpfs_files_look_at(files, fds_fd, name, &seen))
		return;

	file = tmpfs_files_note(files, &seen);
	if (!file)
		return;

	length = readlinkat(fds_fd, name, path, sizeof(path) - 1);
	path[MAX(length, 0)] = '\0';
	tmpfs_file_set_path(file, path);
	file->is_seen = true;
}

static void tmpfs_files_note_open(struct tmpfs_files *files, int proc_fd, pid_t thread)
{
	AUTO_CLOSEDIR DIR *fds = NULL;
	const struct dirent *entry;
	char name[32];

	snprintf(name, sizeof(name), "%d/fd", thread);
	fds = file_open_folder(proc_fd, name);
	while (fds && (entry = readdir(fds)))
		tmpfs_files_note_descriptor(files, dirfd(fds), entry->d_name);
}

uint64_t tmpfs_files_add_open(struct tmpfs_files *files, int proc_fd, pid_t thread)
{
	size_t first = files->count;
	uint64_t total_bytes = 0;

	tmpfs_files_note_open(files, proc_fd, thread);
	for (size_t i = first; i < files->count; i++)
		total_bytes += saturating_sub(files->all[i].bytes, files->all[i].older_bytes);
	return total_bytes;
}

/* An older segment's creator may have had the same pid. */
static bool tmpfs_files_has_created(const struct tmpfs_files *files,
				    const struct process_list *list, const uint64_t *segment)
{
	for (size_t i = 0; i < list->count; i++) {
		if ((uint64_t)list->at[i].pid == segment[SEGMENT_CREATOR])
			return segment[SEGMENT_CHANGED_S] >= files->since_ns / SECOND_NS;
	}
	return false;
}

static void tmpfs_files_note_segments(struct tmpfs_files *files, int proc_fd,
				      const struct process_list *list)
{
	AUTO_FCLOSE FILE *table = file_open_stream(proc_fd, "sysvipc/shm");
	char line[512];

	while (table && fgets(line, sizeof(line), table)) {
		uint64_t segment[SEGMENT_COLUMNS];
		struct tmpfs_file seen, *file = NULL;
		char *rest = line;

		for (size_t i = 0; i < SEGMENT_COLUMNS; i++)
			segment[i] = strtoull(rest, &rest, 10);
		seen = (struct tmpfs_file){ .device = SEGMENT_DEVICE,
					    .inode = segment[SEGMENT_ID],
					    .bytes = segment[SEGMENT_RSS_BYTES] };

		/* The heading has no number. */
		if (rest != line && (tmpfs_files_find(files, seen.device, seen.inode) ||
				     tmpfs_files_has_created(files, list, segment)))
			file = tmpfs_files_note(files, &seen);
		if (file)
			file->is_seen = true;
	}
}

static bool tmpfs_files_find_by_path(const struct tmpfs_files *files, struct tmpfs_file *file)
{
	struct tmpfs_file seen;

	if (!file->path || !tmpfs_files_look_at(files, AT_FDCWD, file->path, &seen) ||
	    seen.device != file->device || seen.inode != file->inode)
		return false;

	file->bytes = seen.bytes;
	return true;
}

void tmpfs_files_update(struct tmpfs_files *files, int proc_fd, pid_t root)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	size_t kept = 0;

	tree_list_except(proc_fd, root, files->skipped, &list);
	for (size_t i = 0; i < list.count; i++)
		tmpfs_files_note_open(files, proc_fd, list.at[i].thread);
	tmpfs_files_note_segments(files, proc_fd, &list);

	files->bytes = files->mapped_bytes = 0;
	files->may_be_older = false;
	for (size_t i = 0; i < files->count; i++) {
		struct tmpfs_file file = files->all[i];
		bool is_current = file.is_seen || tmpfs_files_find_by_path(files, &file);

		if (!is_current && !file.is_mapped) {
			free(file.path);
			continue;
		}

		file.older_bytes = MIN(file.older_bytes, file.bytes);
		file.is_seen = false;
		files->may_be_older |= file.is_undated;
		*(is_current ? &files->bytes : &files->mapped_bytes) +=
			file.bytes - file.older_bytes;
		files->all[kept++] = file;
	}
	files->count = kept;
}

static void tmpfs_files_note_mapping(struct tmpfs_files *mapped, int proc_fd, pid_t thread,
				     const struct mapping *mapping)
{
	struct tmpfs_file seen, *file;
	char link[80];

	snprintf(link, sizeof(link), "%d/map_files/%" PRIx64 "-%" PRIx64, thread, mapping->start,
		 mapping->end);
	if (!tmpfs_files_look_at(mapped, proc_fd, link, &seen) &&
	    !tmpfs_files_look_at(mapped, AT_FDCWD, mapping->path, &seen))
		return;
	if (seen.device != minor(mapping->device) || seen.inode != mapping->inode)
		return;

	if (text_starts_with(mapping->path, "/SYSV"))
		seen.device = SEGMENT_DEVICE;
	file = tmpfs_files_note(mapped, &seen);
	if (file)
		tmpfs_file_set_path(file, mapping->path);
}

void tmpfs_files_list_mapped(struct tmpfs_files *mapped, int proc_fd, pid_t root)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	AUTO_FREE char *line = NULL;
	struct mapping mapping;
	size_t size = 0;

	tree_list_except(proc_fd, root, mapped->skipped, &list);
	for (size_t i = 0; i < list.count; i++) {
		AUTO_FCLOSE FILE *maps = mapping_open(proc_fd, list.at[i].thread, "maps");

		while (maps && getline(&line, &size, maps) > 0) {
			if (mapping_parse(line, &mapping) && mapping.is_shared &&
			    mapping.is_writable && !major(mapping.device))
				tmpfs_files_note_mapping(mapped, proc_fd, list.at[i].thread,
							 &mapping);
		}
	}
}

void tmpfs_files_take_mapped(struct tmpfs_files *files, const struct tmpfs_files *mapped)
{
	for (size_t i = 0; i < files->count; i++)
		files->all[i].is_mapped = false;

	for (size_t i = 0; i < mapped->count; i++) {
		struct tmpfs_file *file = tmpfs_files_note(files, &mapped->all[i]);

		if (!file)
			continue;

		tmpfs_file_set_path(file, mapped->all[i].path);
		file->is_mapped = true;
	}
}

void tmpfs_files_free(struct tmpfs_files *files)
{
	while (files->count)
		free(files->all[--files->count].path);
	free(TAKE(files->all));
}
