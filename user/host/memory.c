#include "host/memory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/units.h"
#include "host/arc.h"
#include "host/cgroup/path.h"
#include "host/keyfile.h"

struct memory_files {
	const char *limits[2];
	const char *usage;
	const char *reclaimable[3]; /* keys of memory.stat */
};

static const struct memory_files memory_v1 = {
	{ "memory.limit_in_bytes" },
	"memory.usage_in_bytes",
	{ "total_active_file", "total_inactive_file" },
};

static const struct memory_files memory_v2 = {
	{ "memory.max", "memory.high" },
	"memory.current",
	{ "active_file", "inactive_file", "slab_reclaimable" },
};

struct ancestor {
	struct ancestor *next;
	int fd;
	uint64_t hidden_limit_bytes; /* of the cgroups above a container's mount, on v1 */
	char folder[];
};

struct memory {
	int proc_fd;
	uint64_t listed_bytes; /* free memory on the per-CPU lists at memory_open() */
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
	ancestor->hidden_limit_bytes = UINT64_MAX;
	memcpy(ancestor->folder, folder, size);
	memory->ancestors = ancestor;
	return 0;
}

static void memory_find_hidden_limit(struct ancestor *top)
{
	char stat[KEYFILE_BYTES];
	uint64_t bytes;

	if (top && !file_read(top->fd, "memory.stat", stat, sizeof(stat)) &&
	    !keyfile_find(stat, "hierarchical_memory_limit", &bytes) && bytes < UNITS_MAX_BYTES)
		top->hidden_limit_bytes = bytes;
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
	if (path.v1)
		memory_find_hidden_limit(memory->ancestors);
	free(path.folder);
	return err;
}

/*
 * Returns the free memory on the kernel's per-CPU lists, which MemAvailable leaves out. Since 6.7
 * the lists can hold an eighth of all memory after a large process exits. That must not look like
 * another program's usage.
 */
uint64_t memory_read_listed_bytes(int proc_fd)
{
	static const char key[] = " count:";
	AUTO_CLOSE int fd = openat(proc_fd, "zoneinfo", O_RDONLY | O_CLOEXEC);
	char text[KEYFILE_BYTES];
	uint64_t pages = 0;
	size_t kept = 0;
	ssize_t count;

	/* zoneinfo grows with the number of CPUs, so it is read in pieces, without allocating. */
	while (fd >= 0 && (count = read(fd, text + kept, sizeof(text) - 1 - kept)) > 0) {
		char *end = text + kept + count, *last;

		*end = '\0';
		last = strrchr(text, '\n') ?: end;
		for (char *at = text; (at = strstr(at, key)) && at < last;)
			pages += (uint32_t)strtoul(at + strlen(key), &at, 10);

		kept = last == text ? 0 : (size_t)(end - last);
		memmove(text, last, kept);
	}
	return pages * (uint64_t)getpagesize();
}

int memory_open(int proc_fd, struct memory **memory)
{
	*memory = calloc(1, sizeof(**memory));
	if (!*memory)
		return -ENOMEM;

	(*memory)->proc_fd = proc_fd;
	(*memory)->listed_bytes = memory_read_listed_bytes(proc_fd);
	return memory_find_ancestors(*memory);
}

int memory_open_cgroup(int proc_fd, const char *folder, struct memory **memory)
{
	AUTO_FREE char *path = strdup(folder ?: "");
	struct statfs mount;
	int err = 0;

	*memory = calloc(1, sizeof(**memory));
	if (!*memory || !path)
		return -ENOMEM;

	**memory = (struct memory){ .proc_fd = proc_fd, .files = &memory_v2 };
	while (!err && !statfs(path, &mount) && mount.f_type == CGROUP2_SUPER_MAGIC) {
		err = memory_add_ancestor(*memory, path);
		*strrchr(path, '/') = '\0';
	}
	return err ?: folder && !(*memory)->ancestors ? -EMEDIUMTYPE : 0;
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

static uint64_t memory_limit_bytes(const struct memory_files *files,
				   const struct ancestor *ancestor)
{
	uint64_t limit_bytes = ancestor->hidden_limit_bytes;

	for (size_t i = 0; i < ARRAY_SIZE(files->limits) && files->limits[i]; i++) {
		uint64_t bytes;

		if (!keyfile_read_number(ancestor->fd, files->limits[i], &bytes))
			limit_bytes = MIN(limit_bytes, bytes);
	}
	return limit_bytes;
}

/* The ancestors are listed from the root down, so the last match is the closest. */
const char *memory_closest_cgroup(const struct memory *memory, bool limited)
{
	const char *folder = NULL;

	for (const struct ancestor *next = memory->ancestors; next; next = next->next) {
		if (!limited || memory_limit_bytes(memory->files, next) != UINT64_MAX)
			folder = next->folder;
	}
	return folder;
}

/* Lowers the reading to what this cgroup allows. One that is unlimited or gone has no effect. */
static void memory_apply_limit(const struct memory_files *files, const struct ancestor *ancestor,
			       struct memory_reading *reading)
{
	uint64_t limit_bytes = memory_limit_bytes(files, ancestor), usage_bytes;
	char stat[KEYFILE_BYTES];
	struct stat folder;

	if (limit_bytes == UINT64_MAX ||
	    keyfile_read_number(ancestor->fd, files->usage, &usage_bytes) ||
	    file_read(ancestor->fd, "memory.stat", stat, sizeof(stat)))
		return;

	for (size_t i = 0; i < ARRAY_SIZE(files->reclaimable) && files->reclaimable[i]; i++)
		usage_bytes =
			saturating_sub(usage_bytes, keyfile_value(stat, files->reclaimable[i]));

	reading->total_bytes = MIN(reading->total_bytes, limit_bytes);
	if (saturating_sub(limit_bytes, usage_bytes) < reading->available_bytes) {
		reading->available_bytes = saturating_sub(limit_bytes, usage_bytes);
		reading->shmem_bytes = keyfile_value(stat, "shmem");
		reading->cgroup = ancestor->folder;
		reading->cgroup_id = fstat(ancestor->fd, &folder) ? 0 : folder.st_ino;
		reading->cgroup_limit_bytes = limit_bytes;
	}
}

static void memory_apply_swap_limit(const struct ancestor *ancestor, struct memory_reading *reading)
{
	uint64_t limit_bytes, used_bytes;

	if (keyfile_read_number(ancestor->fd, "memory.swap.max", &limit_bytes) ||
	    limit_bytes == UINT64_MAX ||
	    keyfile_read_number(ancestor->fd, "memory.swap.current", &used_bytes))
		return;

	reading->swap_total_bytes = MIN(reading->swap_total_bytes, limit_bytes);
	reading->swap_free_bytes =
		MIN(reading->swap_free_bytes, saturating_sub(limit_bytes, used_bytes));
}

/* Reads huge pages of the default size. HugePages_Free includes reserved ones. */
static void memory_read_hugetlb(const char *meminfo, struct memory_reading *reading)
{
	uint64_t page_bytes = keyfile_value(meminfo, "Hugepagesize");

	reading->hugetlb_total_bytes = keyfile_value(meminfo, "HugePages_Total") * page_bytes;
	reading->hugetlb_free_bytes = saturating_sub(keyfile_value(meminfo, "HugePages_Free"),
						     keyfile_value(meminfo, "HugePages_Rsvd")) *
				      page_bytes;
}

int memory_read(const struct memory *memory, struct memory_reading *reading)
{
	return memory_read_given_lists(memory, memory_read_listed_bytes(memory->proc_fd), reading);
}

int memory_read_given_lists(const struct memory *memory, uint64_t listed_bytes,
			    struct memory_reading *reading)
{
	char text[KEYFILE_BYTES];
	int err = file_read(memory->proc_fd, "meminfo", text, sizeof(text));

	if (err)
		return err;

	*reading = (struct memory_reading){ .swap_total_bytes = keyfile_value(text, "SwapTotal") };
	if (keyfile_find(text, "MemTotal", &reading->total_bytes) ||
	    keyfile_find(text, "MemAvailable", &reading->available_bytes))
		return -ENODATA;

	reading->available_bytes = saturating_sub(reading->available_bytes + listed_bytes +
							  arc_read_spare_bytes(memory->proc_fd),
						  memory->listed_bytes);
	reading->shmem_bytes = keyfile_value(text, "Shmem");
	reading->swap_cached_bytes = keyfile_value(text, "SwapCached");
	reading->swappable_bytes =
		keyfile_value(text, "Active(anon)") + keyfile_value(text, "Inactive(anon)");

	/* A container's emulated meminfo can show more memory available than in total. */
	reading->available_bytes = MIN(reading->available_bytes, reading->total_bytes);
	reading->swap_free_bytes = MIN(keyfile_value(text, "SwapFree"), reading->swap_total_bytes);
	memory_read_hugetlb(text, reading);

	for (const struct ancestor *next = memory->ancestors; next; next = next->next) {
		memory_apply_limit(memory->files, next, reading);
		if (reading->swap_total_bytes)
			memory_apply_swap_limit(next, reading);
	}
	return 0;
}

int memory_read_shmem(const struct memory *memory, uint64_t *bytes)
{
	char text[KEYFILE_BYTES];

	return file_read(memory->proc_fd, "meminfo", text, sizeof(text)) ?:
		       keyfile_find(text, "Shmem", bytes);
}
