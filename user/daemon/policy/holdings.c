#include "daemon/policy/holdings.h"

#include <string.h>

static struct process_record *holdings_process(struct scan *scan, size_t node)
{
	return node < scan->cgroup_count ? NULL : &scan->processes[node - scan->cgroup_count];
}

/* A parent comes before its child in time, and a cgroup before its children in the scan. */
static size_t holdings_step_up(struct scan *scan, size_t node)
{
	const struct process_record *process = holdings_process(scan, node);
	size_t parent = process ? scan_find_process(scan, process->parent_pid) : ID_MAP_NONE;

	if (!process)
		return scan->cgroups[node].parent;
	if (parent == ID_MAP_NONE || scan->processes[parent].cgroup != process->cgroup ||
	    scan->processes[parent].raw.age_ns < process->raw.age_ns)
		return process->cgroup;

	return scan->cgroup_count + parent;
}

/* The number of steps is limited, because a pid that is reused during a scan can make a cycle. */
static size_t holdings_common_node(struct scan *scan, size_t first, size_t second)
{
	for (size_t steps = 0; first != second && steps < SCAN_MAX_PROCESSES; steps++) {
		const struct process_record *a = holdings_process(scan, first);
		const struct process_record *b = holdings_process(scan, second);

		if (a && b && a->start_ticks != b->start_ticks ? a->start_ticks > b->start_ticks :
								 first > second)
			first = holdings_step_up(scan, first);
		else
			second = holdings_step_up(scan, second);
	}
	return first == second ? first : 0;
}

void holdings_add(struct holdings *holdings, struct scan *scan, struct holding holding)
{
	size_t index = id_map_get(&holdings->by_id, holding.id);
	struct holding *known = &holdings->all[index == ID_MAP_NONE ? 0 : index];

	holding.holder = (uint16_t)(holding.holder + scan->cgroup_count);
	if (index != ID_MAP_NONE) {
		known->is_joint |= known->holder != holding.holder;
		known->holder = (uint16_t)holdings_common_node(scan, known->holder, holding.holder);
		known->writer = MAX(known->writer, holding.writer);
	} else if (holdings->count < HOLDINGS_MAX) {
		id_map_set(&holdings->by_id, holding.id, holdings->count);
		holdings->all[holdings->count++] = holding;
	} else {
		holdings_process(scan, holding.holder)->file_bytes += holding.bytes;
	}
}

/* Takes bytes off a node's growth and its leak. `heir` gets them, unless it is NULL. */
static void holdings_take(struct figures *figures, uint64_t bytes, struct figures *heir)
{
	uint64_t leak_bytes = MIN(bytes, figures->leak_bytes);

	if (heir) {
		heir->recent_bytes = MAX(heir->recent_bytes, figures->recent_bytes);
		figures->growth_bytes = saturating_sub(figures->growth_bytes, bytes);
		figures->past_bytes = saturating_sub(figures->past_bytes, bytes);
		figures->streak_bytes = saturating_sub(figures->streak_bytes, bytes);
	}
	if (heir && leak_bytes > heir->leak_bytes) {
		heir->leak_bytes = leak_bytes;
		heir->projected_bytes = figures->projected_bytes;
	}
	if (bytes > figures->leak_bytes / 2)
		figures->projected_bytes = figures->suspected_bytes = 0;
	figures->leak_bytes -= leak_bytes;
}

static void holdings_take_from_cgroup(struct scan *scan, size_t cgroup, uint64_t bytes,
				      struct figures *heir)
{
	for (size_t i = 0; i < scan->process_count; i++) {
		struct process_record *process = &scan->processes[i];

		if (process->cgroup == cgroup && process->shmem_bytes && &process->figures != heir)
			holdings_take(&process->figures, MIN(bytes, process->shmem_bytes), heir);
	}
	for (; cgroup; cgroup = scan->cgroups[cgroup].parent)
		holdings_take(&scan->cgroups[cgroup].figures, bytes, heir);
}

void holdings_book(struct holdings *holdings, struct scan *scan)
{
	for (size_t i = 0; i < holdings->count; i++) {
		const struct holding *holding = &holdings->all[i];
		struct process_record *process = holdings_process(scan, holding->holder);
		struct figures *figures =
			process ? &process->figures : &scan->cgroups[holding->holder].figures;

		if (process && !holding->is_joint)
			process->file_bytes += holding->bytes;
		else
			figures->joint_bytes += holding->bytes;
		if (process && process->raw.segment_id == holding->id)
			holdings_take_from_cgroup(scan, process->cgroup, holding->bytes, NULL);
		if (process && !holding->is_joint && holding->writer != ID_MAP_NONE) {
			process->adopted_bytes += holding->bytes;
			process->raw.writer = holding->writer;
		}
	}

	for (size_t i = 0; i < scan->process_count; i++) {
		struct process_record *holder = &scan->processes[i];

		if (!holder->adopted_bytes)
			continue;

		holdings_take_from_cgroup(scan, holder->raw.writer, holder->adopted_bytes,
					  &holder->figures);
		holder->figures.growth_bytes =
			MAX(holder->figures.growth_bytes, holder->adopted_bytes);
	}
	memset(holdings, 0, sizeof(*holdings));
}
