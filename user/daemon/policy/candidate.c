#include "daemon/policy/candidate.h"

#include <fnmatch.h>
#include <string.h>

#include "daemon/policy/names.h"

/* The kind of memory that most of a row's growth or size is. Its lead stands for the rest. */
static enum memory_kind candidate_memory_kind(const struct table *table, const struct row *row)
{
	const struct process_record *lead = tree_process(&table->tree, row->sums.lead);
	uint64_t half_bytes = MAX(lead->figures.usage_bytes, lead->adopted_bytes) / 2;

	if (!tree_process(&table->tree, row->node) && row->extent != EXTENT_SWARM &&
	    tree_figures(&table->tree, row->node)->growth_bytes >
		    MAX(row->sums.growth_bytes / 2, MIB))
		return MEMORY_UNACCOUNTED;
	if (lead->is_snapshot && row->extent == EXTENT_PROCESS)
		return MEMORY_SNAPSHOT;
	if (lead->adopted_bytes > half_bytes)
		return MEMORY_DELETED;
	if (lead->shmem_bytes > half_bytes)
		return MEMORY_SHMEM;
	if (lead->table_bytes > half_bytes)
		return MEMORY_TABLES;
	if (lead->stack_bytes > half_bytes / 2 && lead->stack_bytes > MIB)
		return MEMORY_STACKS;
	if (MIN(lead->locked_bytes, lead->kernel_bytes) > half_bytes)
		return MEMORY_LOCKED;

	return lead->kernel_bytes > half_bytes ? MEMORY_KERNEL : MEMORY_ANONYMOUS;
}

/* Boyer and Moore's majority vote, in which each process has as many votes as it has grown. */
uint16_t candidate_find_typical(const struct table *table, const struct row *row)
{
	const struct tree *tree = &table->tree;
	size_t winner = row->sums.lead;
	uint64_t votes = 0;

	for (size_t i = tree->scan->cgroup_count; i < tree->count; i++) {
		const struct process_record *process = tree_process(tree, i);
		uint64_t bytes = MAX(process->figures.growth_bytes, process->figures.leak_bytes);

		if (!table_may_stop(table, i) || !table_contains(table, row, i))
			continue;

		if (!strcmp(process->name, tree_process(tree, winner)->name)) {
			votes += bytes;
		} else if (bytes <= votes) {
			votes -= bytes;
		} else {
			votes = bytes - votes;
			winner = i;
		}
	}
	if (!strcmp(tree_process(tree, winner)->name, tree_process(tree, row->sums.lead)->name))
		return row->sums.lead;

	return (uint16_t)winner;
}

struct candidate candidate_describe(const struct table *table, const struct row *row)
{
	const struct tree *tree = &table->tree;
	const struct process_record *top = tree_process(tree, row->node);
	const struct process_record *lead = tree_process(tree, row->sums.lead);
	bool is_cgroup = !top && row->extent != EXTENT_SWARM;
	size_t cgroup = is_cgroup ? row->node : scan_cgroup_of(tree->scan, lead);
	struct candidate candidate = {
		.kind = row->sums.processes > 1 ? VICTIM_GROUP : VICTIM_PROCESS,
		.group = tree->scan->cgroups[cgroup].id,
		.processes = row->sums.processes,
		.usage_bytes = row->sums.frees_bytes,
		.growth_bytes = row->sums.growth_bytes,
		.leak_bytes = row->sums.leak_bytes,
		.ahead_bytes = row->sums.ahead_bytes,
		.bounded_bytes = row->sums.bounded_bytes,
		.reserved_bytes = row->reservation->reserved_bytes,
		.usual_bytes = row->reservation->usual_bytes,
		.memory = candidate_memory_kind(table, row),
		.pid = lead->pid,
		.start_ticks = lead->start_ticks,
		.uid = lead->uid,
		.weight = lead->weight,
		.own_usage_bytes = lead->figures.usage_bytes,
		.rate_bytes_per_s = lead->rate_bytes_per_s,
		.preferred = row->preference == PREFERENCE_FIRST,
		.avoided = row->preference == PREFERENCE_LAST,
	};

	memcpy(candidate.name, lead->name, sizeof(lead->name));
	scan_cgroup_path(tree->scan, cgroup, candidate.cgroup);
	if (top && tree->nodes[row->node].is_job) {
		candidate.kind = VICTIM_JOB;
		candidate.group = top->pid;
	} else if (is_cgroup) {
		candidate.kind = names_cgroup_role(candidate.cgroup) == ROLE_SLURM_JOB ?
					 VICTIM_SLURM_JOB :
					 VICTIM_SERVICE;
	}
	return candidate;
}

/*
 * Whether a process's exit status decides on a restart. In a service, that is the oldest child of
 * systemd. In a container it is the oldest process, apart from an init that passes its status on.
 */
static bool candidate_is_main(const struct scan *scan, const struct process_record *process)
{
	size_t cgroup = scan_cgroup_of(scan, process);
	bool is_service =
		process->started_by_systemd && !fnmatch("*.service", scan->cgroups[cgroup].name, 0);
	char path[CGROUP_PATH_BYTES], label[CGROUP_LABEL_BYTES];
	bool is_container = process->is_init;

	for (size_t i = 0; i < scan->process_count; i++) {
		const struct process_record *other = &scan->processes[i];

		if (other->cgroup != process->cgroup || other->start_ticks >= process->start_ticks)
			continue;
		if (is_service ? other->started_by_systemd : !names_is_supervisor(other))
			return false;
		is_container |= other->is_init;
	}
	scan_cgroup_path(scan, cgroup, path);
	return is_service || is_container || names_container(path, label);
}

static void candidate_add_process(const struct scan *scan, const bool *chosen,
				  const struct process_record *process, struct candidate *victim)
{
	size_t index = scan_find_process(scan, process->parent_pid);
	const struct process_record *parent = index == ID_MAP_NONE ? NULL : &scan->processes[index];

	victim->processes += process->siblings + 1;
	victim->mapped_bytes += process->figures.frees_bytes;
	victim->leaves_bytes += process->shmem_bytes;
	if (parent && chosen[scan->cgroup_count + index])
		return;

	if (!victim->main_pid && victim->kind != VICTIM_JOB && candidate_is_main(scan, process))
		victim->main_pid = process->pid;
	if (parent && parent->cgroup == process->cgroup && parent->pid != 1 &&
	    victim->kind != VICTIM_JOB) {
		victim->left_parent = parent->pid;
		memcpy(victim->parent_name, parent->name, sizeof(parent->name));
	}
}

void candidate_collect(const struct table *table, const struct row *row, bool takes_process_group,
		       bool *chosen, struct candidate *victim)
{
	const struct tree *tree = &table->tree;
	uint64_t group =
		takes_process_group ? tree_process(tree, row->sums.lead)->process_group : 0;

	for (size_t i = 0; i < tree->count; i++) {
		const struct process_record *process = tree_process(tree, i);

		chosen[i] = table_may_stop(table, i) && table_contains(table, row, i);
		if (!chosen[i] && group && process && process->process_group == group &&
		    table_may_stop(table, i)) {
			chosen[i] = true;
			victim->usage_bytes += process->figures.frees_bytes + process->file_bytes;
		}
	}

	victim->processes = 0;
	for (size_t i = tree->scan->cgroup_count; i < tree->count; i++) {
		if (chosen[i])
			candidate_add_process(tree->scan, chosen, tree_process(tree, i), victim);
	}
	victim->leaves_bytes = saturating_sub(victim->leaves_bytes, row->sums.file_bytes);
	if (victim->kind == VICTIM_PROCESS && victim->processes > 1)
		victim->kind = VICTIM_GROUP;
}
