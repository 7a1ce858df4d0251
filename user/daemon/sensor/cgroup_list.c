#include "daemon/sensor/cgroup_list.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/units.h"
#include "host/cgroup/group.h"
#include "host/keyfile.h"
#include "host/psi.h"

#define MAX_DEPTH 24

/* A cgroup that is charged less than this is not worth a read of its memory.stat. */
#define TINY_BYTES (512 * KIB)

/* From this many records on, the size that a cgroup needs doubles with every CROWDED_STEP more. */
#define CROWDED_CGROUPS 768
#define CROWDED_STEP 32

/* A cgroup is at its limit when less than this part of that is left. */
#define AT_LIMIT_DIVISOR 16

#define LEFT_OUT (ID_MAP_NONE - 1)

struct walk {
	struct cgroup_lister *lister;
	const struct cgroup_list_request *request;
	struct scan *scan;
};

static bool cgroup_list_is_v2(const char *folder)
{
	struct statfs mount;

	return !statfs(folder, &mount) && mount.f_type == CGROUP2_SUPER_MAGIC;
}

void cgroup_list_open(struct cgroup_lister *lister, int proc_fd, const char *guarded)
{
	const char *root =
		cgroup_list_is_v2("/sys/fs/cgroup") ? "/sys/fs/cgroup" : "/sys/fs/cgroup/unified";
	char folder[PATH_MAX];

	lister->proc_fd = proc_fd;
	lister->top_fd = cgroup_list_is_v2(guarded ?: root) ?
				 file_open_folder_fd(AT_FDCWD, guarded ?: root) :
				 -1;
	lister->top_path = "";
	snprintf(folder, sizeof(folder), "%s", guarded ?: "");
	while (guarded && cgroup_list_is_v2(folder)) {
		lister->top_path = guarded + strlen(folder);
		*strrchr(folder, '/') = '\0';
	}
}

/*
 * A page in the swap cache has a place in swap. It has either been read back and is mapped, or is
 * being written, and then only the lists of anonymous pages show it.
 */
static uint64_t cgroup_list_swapped_bytes(uint64_t swap_bytes, uint64_t cached_bytes,
					  uint64_t listed_bytes, uint64_t anon_and_shmem_bytes)
{
	uint64_t leaving_bytes = saturating_sub(listed_bytes, anon_and_shmem_bytes);

	return saturating_sub(swap_bytes, saturating_sub(cached_bytes, leaving_bytes));
}

/*
 * meminfo has no line for the pages of pipes and sockets, so the kernel's memory is what is neither
 * available, nor anonymous, nor shmem.
 */
static void cgroup_list_read_host(const struct walk *walk, struct cgroup_record *root)
{
	char text[KEYFILE_BYTES];
	uint64_t used_bytes, resident_bytes;

	root->raw.is_accounted = !file_read(walk->lister->proc_fd, "meminfo", text, sizeof(text));
	used_bytes =
		saturating_sub(keyfile_value(text, "MemTotal"), walk->request->available_bytes);
	resident_bytes = keyfile_value(text, "Shmem") + keyfile_value(text, "AnonPages");
	root->raw.pool_bytes[POOL_SHMEM] = keyfile_value(text, "Shmem");
	root->raw.pool_bytes[POOL_KERNEL] = saturating_sub(used_bytes, resident_bytes);
	root->raw.swapped_bytes = cgroup_list_swapped_bytes(
		saturating_sub(keyfile_value(text, "SwapTotal"), keyfile_value(text, "SwapFree")),
		keyfile_value(text, "SwapCached"),
		keyfile_value(text, "Active(anon)") + keyfile_value(text, "Inactive(anon)"),
		resident_bytes);
	root->figures.usage_bytes =
		used_bytes +
		saturating_sub(keyfile_value(text, "SwapTotal"),
			       keyfile_value(text, "SwapFree") + keyfile_value(text, "SwapCached"));
}

/*
 * zswap is charged as kernel memory, but it grows when a cgroup is idle and is swapped out. Locked
 * file pages are those that are on neither of the lists of file cache.
 */
static __attribute__((noinline)) void cgroup_list_read_usage(int fd, struct cgroup_record *cgroup)
{
	uint64_t charged_bytes = 0, swap_bytes = 0, locked_bytes, *pools = cgroup->raw.pool_bytes;
	char text[KEYFILE_BYTES];

	cgroup->raw.is_accounted = !keyfile_read_number(fd, "memory.current", &charged_bytes);
	if (!cgroup->raw.is_accounted)
		return;

	keyfile_read_number(fd, "memory.swap.current", &swap_bytes);
	if (charged_bytes + swap_bytes < TINY_BYTES ||
	    file_read(fd, "memory.stat", text, sizeof(text)))
		return;

	cgroup->raw.cache_bytes =
		keyfile_value(text, "active_file") + keyfile_value(text, "inactive_file");
	cgroup->raw.refault_bytes =
		keyfile_value(text, "workingset_refault_file") * (uint64_t)getpagesize();
	pools[POOL_SHMEM] = keyfile_value(text, "shmem");
	locked_bytes = MIN(keyfile_value(text, "unevictable"),
			   saturating_sub(keyfile_value(text, "file"),
					  pools[POOL_SHMEM] + cgroup->raw.cache_bytes));
	pools[POOL_KERNEL] =
		keyfile_value(text, "sock") + locked_bytes +
		saturating_sub(cgroup_kernel_bytes(fd, text), keyfile_value(text, "zswap"));
	cgroup->raw.swapped_bytes = cgroup_list_swapped_bytes(
		swap_bytes, keyfile_value(text, "swapcached"),
		keyfile_value(text, "active_anon") + keyfile_value(text, "inactive_anon"),
		keyfile_value(text, "anon") + pools[POOL_SHMEM]);
	cgroup->figures.frees_bytes =
		keyfile_value(text, "anon") + pools[POOL_KERNEL] + cgroup->raw.swapped_bytes;
	cgroup->figures.usage_bytes = cgroup->figures.frees_bytes + pools[POOL_SHMEM];
}

/* A file that is missing counts as `absent`, and one that holds "max" as UINT64_MAX. */
static uint64_t cgroup_list_read_setting(int fd, const char *name, uint64_t absent)
{
	uint64_t bytes;

	return keyfile_read_number(fd, name, &bytes) ? absent : bytes;
}

static void cgroup_list_read_limits(const struct walk *walk, int fd, struct cgroup_record *cgroup)
{
	uint64_t max_bytes = cgroup_list_read_setting(fd, "memory.max", UINT64_MAX);
	uint64_t line_bytes =
		MIN(max_bytes, cgroup_list_read_setting(fd, "memory.high", UINT64_MAX));
	uint64_t swap_bytes = walk->request->has_swap ?
				      cgroup_list_read_setting(fd, "memory.swap.max", UINT64_MAX) :
				      0;

	if (line_bytes == UINT64_MAX)
		return;

	cgroup->is_at_limit = cgroup_list_read_setting(fd, "memory.current", 0) >=
			      line_bytes - line_bytes / AT_LIMIT_DIVISOR;
	if (MAX(max_bytes, swap_bytes) < UNITS_MAX_BYTES)
		cgroup->limit_bytes = max_bytes + swap_bytes;
}

static bool cgroup_list_has_attribute(int fd, const char *name)
{
	char value = 0;

	return fgetxattr(fd, name, &value, 1) == 1 && value == '1';
}

/* Call for a parent before its children, which inherit never_pauses. */
static __attribute__((noinline)) void cgroup_list_apply_rules(const struct walk *walk, size_t index)
{
	struct cgroup_record *cgroup = &walk->scan->cgroups[index];
	char path[CGROUP_PATH_BYTES];

	if (!walk->lister->rules.count)
		return;

	scan_cgroup_path(walk->scan, index, path);
	cgroup->raw.never_pauses = walk->scan->cgroups[cgroup->parent].raw.never_pauses;
	cgroup_rules_apply(&walk->lister->rules, path, cgroup);
}

/* The warning of a squeezed cache must know whether a cgroup that rereads is at its own limit. */
static void cgroup_list_read_settings(const struct walk *walk, int fd, struct cgroup_record *cgroup)
{
	if (walk->request->is_for_policy || cgroup->raw.refault_bytes)
		cgroup_list_read_limits(walk, fd, cgroup);
	if (!walk->request->is_for_policy)
		return;

	psi_read_full(fd, "memory.pressure", &cgroup->pressure);
	cgroup->protection_bytes = MIN(MAX(cgroup_list_read_setting(fd, "memory.min", 0),
					   cgroup_list_read_setting(fd, "memory.low", 0)),
				       UNITS_MAX_BYTES);
	cgroup->oom_group = cgroup_list_read_setting(fd, "memory.oom.group", 0);
	cgroup->oomd_avoid = cgroup_list_has_attribute(fd, "user.oomd_avoid");
	cgroup->oomd_omit = cgroup_list_has_attribute(fd, "user.oomd_omit");
}

/* Without the memory controller, the size of a cgroup that has children is not known yet. */
static bool cgroup_list_has_room_for(const struct walk *walk, const struct cgroup_record *cgroup,
				     size_t process, bool is_leaf)
{
	uint64_t bytes =
		process == ID_MAP_NONE ? 0 : walk->scan->processes[process].figures.usage_bytes;
	size_t count = walk->scan->cgroup_count;

	if (cgroup->parent == LEFT_OUT)
		return false;
	if (count < CROWDED_CGROUPS || (!is_leaf && !cgroup->raw.is_accounted))
		return true;

	return MAX(bytes, cgroup->figures.usage_bytes) >=
	       walk->lister->small_bytes << (count - CROWDED_CGROUPS) / CROWDED_STEP;
}

static void cgroup_list_walk_children(const struct walk *walk, int fd, size_t parent, int depth);

/* The parent is read before its children, because that updates the whole subtree's statistics. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void cgroup_list_visit(const struct walk *walk, int parent_fd, const char *name,
			      size_t parent, int depth)
{
	struct cgroup_record record = { .parent = parent };
	size_t index = walk->scan->cgroup_count, process;
	AUTO_CLOSE int fd = -1;
	struct stat folder;
	bool is_leaf, is_stored;

	if (fstatat(parent_fd, name, &folder, 0))
		return;

	is_leaf = folder.st_nlink == 2;
	process = id_map_get(&walk->lister->largest_process, folder.st_ino);
	if (is_leaf && process == ID_MAP_NONE)
		return;

	fd = file_open_folder_fd(parent_fd, name);
	record.id = folder.st_ino;
	record.owner_uid = folder.st_uid;
	snprintf(record.name, sizeof(record.name), "%.*s", CGROUP_NAME_BYTES - 1, name);
	cgroup_list_read_usage(fd, &record);
	is_stored = cgroup_list_has_room_for(walk, &record, process, is_leaf) &&
		    scan_add_cgroup(walk->scan, &record);
	if (is_stored)
		cgroup_list_apply_rules(walk, index);
	if (process != ID_MAP_NONE)
		id_map_set(&walk->lister->by_id, record.id, is_stored ? index : LEFT_OUT);
	if (!is_leaf && depth < MAX_DEPTH)
		cgroup_list_walk_children(walk, fd, is_stored ? index : LEFT_OUT, depth + 1);

	if (is_stored && process == ID_MAP_NONE && walk->scan->cgroup_count == index + 1)
		walk->scan->cgroup_count--;
	else if (is_stored)
		cgroup_list_read_settings(walk, fd, &walk->scan->cgroups[index]);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void cgroup_list_walk_children(const struct walk *walk, int fd, size_t parent, int depth)
{
	char buffer[2 * KIB] __attribute__((aligned(8)));
	ssize_t size;

	while ((size = getdents64(fd, buffer, sizeof(buffer))) > 0) {
		const struct dirent64 *entry;

		for (ssize_t at = 0; at < size; at += entry->d_reclen) {
			entry = (const struct dirent64 *)(buffer + at);
			if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
			    strcmp(entry->d_name, "..") != 0)
				cgroup_list_visit(walk, fd, entry->d_name, parent, depth);
		}
	}
}

/* Adds the root, and the path from there to the guarded cgroup. Returns the last one's index. */
static size_t cgroup_list_add_top(const struct walk *walk)
{
	struct cgroup_record record = { .is_boundary = true }, *top;
	const struct cgroup_lister *lister = walk->lister;
	const char *rest = lister->top_path;
	struct stat folder = { 0 };
	size_t index = 0;

	top = scan_add_cgroup(walk->scan, &record);
	while (*rest && index < MAX_DEPTH) {
		size_t length = strcspn(++rest, "/");

		/* These need no real id, but each needs its own. */
		record.parent = index++;
		record.id = UINT32_MAX + index;
		snprintf(record.name, sizeof(record.name), "%.*s", (int)length, rest);
		top = scan_add_cgroup(walk->scan, &record);
		cgroup_list_apply_rules(walk, index);
		rest += length;
	}

	fstat(lister->top_fd, &folder);
	top->id = folder.st_ino;
	top->owner_uid = folder.st_uid;
	cgroup_list_read_usage(lister->top_fd, top);
	if (!top->raw.is_accounted)
		cgroup_list_read_host(walk, top);
	return index;
}

static void cgroup_list_find_largest_processes(struct cgroup_lister *lister,
					       const struct scan *scan)
{
	memset(&lister->largest_process, 0, sizeof(lister->largest_process));
	for (size_t i = 0; i < scan->process_count; i++) {
		const struct process_record *process = &scan->processes[i];
		size_t largest = id_map_get(&lister->largest_process, process->raw.cgroup_id);

		if (largest == ID_MAP_NONE ||
		    process->figures.usage_bytes > scan->processes[largest].figures.usage_bytes)
			id_map_set(&lister->largest_process, process->raw.cgroup_id, i);
	}
}

/* A process's page tables, stacks and swapped pages are known exactly, so they are in no pool. */
static void cgroup_list_discount_process(struct scan *scan, const struct process_record *process)
{
	for (size_t at = process->cgroup;; at = scan->cgroups[at].parent) {
		uint64_t *kernel_bytes = &scan->cgroups[at].raw.pool_bytes[POOL_KERNEL];
		uint64_t *swapped_bytes = &scan->cgroups[at].raw.swapped_bytes;

		*kernel_bytes =
			saturating_sub(*kernel_bytes, process->table_bytes + process->stack_bytes);
		*swapped_bytes = saturating_sub(*swapped_bytes, process->raw.swapped_bytes);
		if (!at)
			return;
	}
}

/* The swap that no process has is shmem. Without it, swapping would hide that pool's growth. */
static void cgroup_list_pool_swapped_shmem(struct cgroup_record *cgroup)
{
	cgroup->raw.pool_bytes[POOL_SHMEM] += cgroup->raw.swapped_bytes;
	cgroup->figures.frees_bytes =
		saturating_sub(cgroup->figures.frees_bytes, cgroup->raw.swapped_bytes);
}

void cgroup_list_read(struct cgroup_lister *lister, const struct cgroup_list_request *request,
		      struct scan *scan)
{
	const struct walk walk = { lister, request, scan };
	size_t top, kept = 0;

	cgroup_list_find_largest_processes(lister, scan);
	memset(&lister->by_id, 0, sizeof(lister->by_id));
	top = cgroup_list_add_top(&walk);
	if (!lseek(lister->top_fd, 0, SEEK_SET))
		cgroup_list_walk_children(&walk, lister->top_fd, top, 1);

	for (size_t i = 0; i < scan->process_count; i++) {
		size_t index = id_map_get(&lister->by_id, scan->processes[i].raw.cgroup_id);

		scan->processes[i].cgroup = index == ID_MAP_NONE ? top : index;
		if (index == LEFT_OUT)
			continue;

		cgroup_list_discount_process(scan, &scan->processes[i]);
		scan->processes[kept++] = scan->processes[i];
	}
	scan->process_count = kept;
	for (size_t i = 0; i < scan->cgroup_count; i++)
		cgroup_list_pool_swapped_shmem(&scan->cgroups[i]);
}

size_t cgroup_list_find(const struct cgroup_lister *lister, uint64_t id)
{
	size_t index = id_map_get(&lister->by_id, id);

	return index == LEFT_OUT ? ID_MAP_NONE : index;
}
