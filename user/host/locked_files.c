#include "host/locked_files.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "host/keyfile.h"
#include "host/mapping.h"
#include "host/tree.h"

struct locked_range {
	dev_t device;
	uint64_t inode, offset, end_offset;
	uint64_t bytes; /* resident, and not copied on write */
};

/* Shmem is counted anyway. It has no disk, and its path is in tmpfs or leads nowhere. */
static bool locked_files_is_on_disk(dev_t device, const char *path)
{
	struct statfs filesystem;

	return major(device) ||
	       (path && !statfs(path, &filesystem) && filesystem.f_type != TMPFS_MAGIC);
}

static int locked_files_append(struct locked_files *files, const struct locked_range *range)
{
	struct locked_range *ranges = array_make_room(files->ranges, files->count, sizeof(*ranges));

	if (!ranges)
		return -ENOMEM;

	files->ranges = ranges;
	ranges[files->count++] = *range;
	return 0;
}

/* In smaps, each mapping's line is followed by its figures, and last by its flags. */
int locked_files_add(struct locked_files *files, int proc_fd, pid_t thread)
{
	AUTO_FCLOSE FILE *smaps = mapping_open(proc_fd, thread, "smaps");
	int err = smaps ? 0 : tree_ignore_exited(last_error());
	AUTO_FREE char *line = NULL;
	AUTO_FREE char *path = NULL;
	struct locked_range range = { 0 };
	struct mapping mapping;
	size_t size = 0;

	while (!err && smaps && getline(&line, &size, smaps) > 0) {
		if (mapping_parse(line, &mapping)) {
			range = (struct locked_range){ mapping.device, mapping.inode,
						       mapping.offset,
						       mapping.offset + mapping.end - mapping.start,
						       0 };
			free(path);
			path = strdup(mapping.path);
		} else if (!text_starts_with(line, "VmFlags:")) {
			range.bytes = saturating_sub(range.bytes + keyfile_value(line, "Rss"),
						     keyfile_value(line, "Anonymous"));
		} else if (range.bytes && strstr(line, " lo ") &&
			   locked_files_is_on_disk(range.device, path)) {
			err = locked_files_append(files, &range);
		}
	}
	return err;
}

static bool locked_files_is_same_file(const struct locked_range *a, const struct locked_range *b)
{
	return a->device == b->device && a->inode == b->inode;
}

static int locked_files_compare(const void *first, const void *second)
{
	const struct locked_range *a = first, *b = second;

	if (a->device != b->device)
		return a->device < b->device ? -1 : 1;
	if (a->inode != b->inode)
		return a->inode < b->inode ? -1 : 1;
	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Where a range overlaps earlier ones, its pages are taken to be those that are counted already. */
uint64_t locked_files_bytes(struct locked_files *files)
{
	uint64_t bytes = 0, covered_offset = 0;

	if (files->count)
		qsort(files->ranges, files->count, sizeof(*files->ranges), locked_files_compare);
	for (size_t i = 0; i < files->count; i++) {
		const struct locked_range *range = &files->ranges[i];

		if (i && !locked_files_is_same_file(range, range - 1))
			covered_offset = 0;
		bytes +=
			saturating_sub(range->bytes, saturating_sub(covered_offset, range->offset));
		covered_offset = MAX(covered_offset, range->end_offset);
	}
	return bytes;
}

void locked_files_free(struct locked_files *files)
{
	free(TAKE(files->ranges));
	files->count = 0;
}
