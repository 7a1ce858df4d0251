#include "daemon/policy/scan.h"

#include <string.h>

/* A trace stores keys, so they must stay below its limit for numbers. */
#define KEY_MASK ((UINT64_C(1) << 52) - 1)

void scan_clear(struct scan *scan)
{
	scan->cgroup_count = scan->process_count = 0;
}

struct cgroup_record *scan_add_cgroup(struct scan *scan, const struct cgroup_record *cgroup)
{
	struct cgroup_record *stored;

	if (scan->cgroup_count == SCAN_MAX_CGROUPS)
		return NULL;

	stored = &scan->cgroups[scan->cgroup_count];
	*stored = *cgroup;
	if (stored->parent >= scan->cgroup_count)
		stored->parent = 0;
	scan->cgroup_count++;
	return stored;
}

struct process_record *scan_add_process(struct scan *scan, const struct process_record *process)
{
	if (scan->process_count == SCAN_MAX_PROCESSES)
		return NULL;

	scan->processes[scan->process_count] = *process;
	return &scan->processes[scan->process_count++];
}

void scan_index_processes(struct scan *scan)
{
	memset(&scan->by_pid, 0, sizeof(scan->by_pid));
	for (size_t i = 0; i < scan->process_count; i++)
		id_map_set(&scan->by_pid, scan->processes[i].pid, i);
}

size_t scan_find_process(const struct scan *scan, uint64_t pid)
{
	return id_map_get(&scan->by_pid, pid);
}

size_t scan_cgroup_of(const struct scan *scan, const struct process_record *process)
{
	return process->cgroup < scan->cgroup_count ? process->cgroup : 0;
}

void scan_cgroup_path(const struct scan *scan, size_t cgroup, char path[CGROUP_PATH_BYTES])
{
	uint16_t chain[SCAN_MAX_CGROUPS];
	size_t depth = 0, length = 0;

	for (; cgroup; cgroup = scan->cgroups[cgroup].parent)
		chain[depth++] = (uint16_t)cgroup;

	snprintf(path, CGROUP_PATH_BYTES, "/");
	while (depth && length < CGROUP_PATH_BYTES)
		length += (size_t)snprintf(path + length, CGROUP_PATH_BYTES - length, "/%s",
					   scan->cgroups[chain[--depth]].name);
}

static uint64_t scan_key(uint64_t kind, uint64_t first, uint64_t second)
{
	uint64_t hash =
		(first * UINT64_C(0x9e3779b97f4a7c15) ^ second) * UINT64_C(0xff51afd7ed558ccd);

	return ((hash ^ hash >> 32) << 2 | kind) & KEY_MASK;
}

uint64_t scan_cgroup_key(const struct cgroup_record *cgroup)
{
	return scan_key(1, cgroup->id, 0);
}

uint64_t scan_process_key(const struct process_record *process)
{
	if (process->raw.is_shared)
		return scan_key(2, process->parent_pid, process->raw.cgroup_id);

	return scan_key(3, process->pid, process->start_ticks);
}
