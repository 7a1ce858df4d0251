#include "host/memory.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "host/cgroup_path.h"
#include "host/keyfile.h"

struct memory_files {
	const char *limit;
	const char *usage;
	const char *reclaimable[3]; /* keys of memory.stat */
};

static const struct memory_files memory_v1 = {
	"memory.limit_in_bytes",
	"memory.usage_in_bytes",
	{ "total_active_file", "total_inactive_file" },
};

static const struct memory_files memory_v2 = {
	"memory.max",
	"memory.current",
	{ "active_file", "inactive_file", "slab_reclaimable" },
};

struct ancestor {
	struct ancestor *next;
	int fd;
	char folder[];
};

struct memory {
	int proc_fd;
	const struct memory_files *files;
	struct ancestor *ancestors;
};

static int memory_add_ancestor(struct memory *memory, const char *folder)
{
	AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	size_t size = strlen(folder) + 1;
	struct ancestor *ancestor;

	if (fd < 0)
		return 0;

	ancestor = malloc(sizeof(*ancestor) + size);
	if (!ancestor)
		return -ENOMEM;

	ancestor->next = memory->ancestors;
	ancestor->fd = fd_take(&fd);
	memcpy(ancestor->folder, folder, size);
	memory->ancestors = ancestor;
	return 0;
}

static int memory_find_ancestors(struct memory *memory)
{
	struct cgroup_path path = { 0 };
	int err = cgroup_path_find(memory->proc_fd, &path);

	if (err)
		return err == -ENOENT ? 0 : err;

	memory->files = path.v1 ? &memory_v1 : &memory_v2;
	for (;;) {
		err = memory_add_ancestor(memory, path.folder);
		if (err || strlen(path.folder) <= path.mount_length)
			break;
		*strrchr(path.folder, '/') = '\0';
	}
	free(path.folder);
	return err;
}

int memory_open(int proc_fd, struct memory **memory)
{
	*memory = calloc(1, sizeof(**memory));
	if (!*memory)
		return -ENOMEM;

	(*memory)->proc_fd = proc_fd;
	return memory_find_ancestors(*memory);
}

void memory_close(struct memory *memory)
{
	while (memory && memory->ancestors) {
		struct ancestor *ancestor = memory->ancestors;

		memory->ancestors = ancestor->next;
		close(ancestor->fd);
		free(ancestor);
	}
	free(memory);
}

/* A cgroup that has no limit, or has gone, takes nothing away. */
static void memory_apply_limit(const struct memory_files *files, const struct ancestor *ancestor,
			       struct memory_reading *reading)
{
	uint64_t limit_bytes, usage_bytes;
	char stat[KEYFILE_BYTES];

	if (keyfile_read_number(ancestor->fd, files->limit, &limit_bytes) ||
	    limit_bytes == UINT64_MAX ||
	    keyfile_read_number(ancestor->fd, files->usage, &usage_bytes) ||
	    file_read(ancestor->fd, "memory.stat", stat, sizeof(stat)))
		return;

	for (size_t i = 0; i < ARRAY_SIZE(files->reclaimable) && files->reclaimable[i]; i++)
		usage_bytes = less(usage_bytes, keyfile_value(stat, files->reclaimable[i]));

	reading->total_bytes = MIN(reading->total_bytes, limit_bytes);
	if (less(limit_bytes, usage_bytes) < reading->available_bytes) {
		reading->available_bytes = less(limit_bytes, usage_bytes);
		reading->cgroup = ancestor->folder;
		reading->cgroup_limit_bytes = limit_bytes;
	}
}

int memory_read(const struct memory *memory, struct memory_reading *reading)
{
	char text[KEYFILE_BYTES];
	int err = file_read(memory->proc_fd, "meminfo", text, sizeof(text));

	if (err)
		return err;

	*reading = (struct memory_reading){ 0 };
	if (keyfile_find(text, "MemTotal", &reading->total_bytes) ||
	    keyfile_find(text, "MemAvailable", &reading->available_bytes))
		return -ENODATA;

	reading->available_bytes = MIN(reading->available_bytes, reading->total_bytes);
	for (const struct ancestor *next = memory->ancestors; next; next = next->next)
		memory_apply_limit(memory->files, next, reading);
	return 0;
}
