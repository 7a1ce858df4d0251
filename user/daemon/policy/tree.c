#include "daemon/policy/tree.h"

#include <fnmatch.h>
#include <string.h>

#include "daemon/policy/names.h"

const struct process_record *tree_process(const struct tree *tree, size_t index)
{
	const struct scan *scan = tree->scan;

	return index < scan->cgroup_count ? NULL : &scan->processes[index - scan->cgroup_count];
}

const struct figures *tree_figures(const struct tree *tree, size_t index)
{
	const struct process_record *process = tree_process(tree, index);

	return process ? &process->figures : &tree->scan->cgroups[index].figures;
}

/*
 * Whoever owns a cgroup can set its attributes. Like systemd-oomd, trust only root, and the owner
 * of the guarded cgroup. A slice's attributes say nothing about the units in it.
 */
static enum preference tree_oomd_preference(const struct cgroup_record *cgroup,
					    uint64_t trusted_uid)
{
	if (cgroup->owner_uid && cgroup->owner_uid != trusted_uid)
		return PREFERENCE_NONE;
	if (cgroup->oomd_omit)
		return PREFERENCE_NEVER;

	return cgroup->oomd_avoid ? PREFERENCE_LAST : PREFERENCE_NONE;
}

static void tree_add_cgroups(struct tree *tree)
{
	const struct scan *scan = tree->scan;
	uint64_t trusted_uid = 0;

	for (size_t i = 0; i < scan->cgroup_count; i++) {
		const struct cgroup_record *cgroup = &scan->cgroups[i];
		enum preference preference = cgroup->configured;
		char path[CGROUP_PATH_BYTES];
		enum cgroup_role role;

		scan_cgroup_path(scan, i, path);
		role = names_cgroup_role(path);
		if (cgroup->is_boundary)
			trusted_uid = cgroup->owner_uid;
		else if (!preference && role != ROLE_SLICE)
			preference = tree_oomd_preference(cgroup, trusted_uid);
		if (role == ROLE_SLURM_OWN)
			preference = PREFERENCE_NEVER;

		tree->nodes[i] = (struct node){
			.parent = i ? (uint16_t)cgroup->parent : NO_NODE,
			.preference = (uint8_t)(preference ?:
							i ? tree->nodes[cgroup->parent].preference :
							    0),
			.is_supervisor =
				cgroup->is_boundary || role == ROLE_SLICE || role == ROLE_SESSION,
			.is_session = role == ROLE_SESSION && !strstr(path, ".service"),
			.is_job_service = role == ROLE_SESSION && !fnmatch("*.service", path, 0),
			.is_indivisible = i && !cgroup->is_boundary &&
					  (role == ROLE_SLURM_JOB || cgroup->oom_group ||
					   cgroup->configured_whole),
		};

		/* Cgroups with reservations of their own are judged one by one. */
		if (i && cgroup->protection_bytes)
			tree->nodes[cgroup->parent].is_supervisor = true;
	}
}

/* A parent always started before its child. The check also keeps a damaged trace free of cycles. */
static size_t tree_find_parent(const struct scan *scan, const struct process_record *process)
{
	size_t index = scan_find_process(scan, process->reaper_pid ?: process->parent_pid);
	const struct process_record *parent = index == ID_MAP_NONE ? NULL : &scan->processes[index];

	if (!parent || parent->start_ticks > process->start_ticks ||
	    (parent->start_ticks == process->start_ticks && parent->pid >= process->pid) ||
	    (!process->reaper_pid && parent->cgroup != process->cgroup))
		return scan_cgroup_of(scan, process);

	return scan->cgroup_count + index;
}

static enum preference tree_process_preference(const struct process_record *process,
					       enum preference inherited)
{
	if (process->excluded || process->ignored || inherited == PREFERENCE_NEVER)
		return PREFERENCE_NEVER;
	if (process->preferred == process->avoided)
		return inherited;

	return process->preferred ? PREFERENCE_FIRST : PREFERENCE_LAST;
}

/* In the unit of cron or sshd, the oldest process is that daemon, whatever its name. */
static bool tree_runs_jobs_of_service(const struct tree *tree, const struct process_record *process)
{
	const struct scan *scan = tree->scan;

	if (!tree->nodes[scan_cgroup_of(scan, process)].is_job_service)
		return false;

	for (size_t i = 0; i < scan->process_count; i++) {
		if (scan->processes[i].cgroup == process->cgroup &&
		    scan->processes[i].start_ticks < process->start_ticks)
			return false;
	}
	return true;
}

static void tree_add_processes(struct tree *tree)
{
	const struct scan *scan = tree->scan;
	struct node *nodes = &tree->nodes[scan->cgroup_count];

	for (size_t i = 0; i < scan->process_count; i++) {
		const struct process_record *process = &scan->processes[i];
		size_t cgroup = scan_cgroup_of(scan, process);

		nodes[i] = (struct node){
			.parent = (uint16_t)tree_find_parent(scan, process),
			.preference = (uint8_t)tree_process_preference(
				process, tree->nodes[cgroup].preference),
			.is_supervisor = names_is_supervisor(process) ||
					 tree_runs_jobs_of_service(tree, process),
		};

		/* A cgroup with a terminal or a protected process is never stopped whole. */
		if (cgroup && !process->reaper_pid &&
		    (process->has_terminal || nodes[i].preference == PREFERENCE_NEVER))
			tree->nodes[cgroup].is_session = tree->nodes[cgroup].is_supervisor = true;
	}

	for (size_t i = 0; i < scan->process_count; i++) {
		const struct process_record *process = &scan->processes[i];
		struct node *parent = &tree->nodes[nodes[i].parent];

		nodes[i].is_session = tree->nodes[scan_cgroup_of(scan, process)].is_session;
		if (process->reaper_pid && nodes[i].parent >= scan->cgroup_count)
			parent->is_job = parent->is_indivisible = true;
	}

	/* A build's step can be run again by itself, so it is no part of the build tool's job. */
	for (size_t i = 0; i < scan->process_count; i++) {
		while (nodes[i].is_job && tree->nodes[nodes[i].parent].is_job)
			nodes[i].parent = tree->nodes[nodes[i].parent].parent;
	}
}

static void tree_link(struct tree *tree)
{
	size_t total = tree->scan->cgroup_count + tree->scan->process_count;

	for (size_t i = 0; i < total; i++)
		tree->nodes[i].first_child = tree->nodes[i].next_sibling = NO_NODE;
	for (size_t i = total - 1; i; i--) {
		struct node *parent = &tree->nodes[tree->nodes[i].parent];

		tree->nodes[i].next_sibling = parent->first_child;
		parent->first_child = (uint16_t)i;
	}

	tree->order[tree->count++] = 0;
	for (size_t i = 0; i < tree->count; i++) {
		tree_for_each_child(tree, child, tree->order[i])
			tree->order[tree->count++] = (uint16_t)child;
	}
}

void tree_build(struct tree *tree, const struct scan *scan)
{
	tree->scan = scan;
	tree->count = 0;
	if (!scan->cgroup_count)
		return;

	tree_add_cgroups(tree);
	tree_add_processes(tree);
	tree_link(tree);

	/* Whatever holds a job supervises it. A runner is never stopped along with its jobs. */
	for (size_t i = tree->count - 1; i; i--) {
		const struct node *node = &tree->nodes[tree->order[i]];

		if (node->is_job || node->is_supervisor)
			tree->nodes[node->parent].is_supervisor |=
				node->is_job || tree_process(tree, tree->order[i]);
	}
}
