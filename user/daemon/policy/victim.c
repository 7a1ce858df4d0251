#include "daemon/policy/victim.h"

#include <fnmatch.h>
#include <string.h>

#include "daemon/policy/blame.h"
#include "daemon/policy/names.h"

/* After a stop that did not help, this part of the significant growth is enough to move up. */
#define RELAPSE_DIVISOR 8

/* A victim must have grown by at least this part of what the protected processes have. */
#define PROTECTED_DIVISOR 8

struct search {
	struct victim_choice *choice;
	struct tree *tree;
	const struct victim_query *query;
	struct blame_query blame;
	uint64_t protected_bytes;

	size_t index; /* the victim's node, or NO_NODE */
	enum extent extent;
	uint64_t blamed_bytes, rank_bytes;
	bool moved_up;
};

/* A stop did not help, and the blame has come back to the same parent. Then the parent goes. */
static void victim_move_up(struct search *search)
{
	const struct candidate *last = search->query->unhelpful;
	size_t index = search->index;

	for (size_t level = 0; last && level < ARRAY_SIZE(last->ancestors); level++) {
		const struct node *node;
		uint64_t key;

		index = search->tree->nodes[index].parent;
		node = index == NO_NODE ? NULL : &search->tree->nodes[index];
		if (!node || node->is_supervisor || node->is_shielded || node->has_idle)
			return;

		key = tree_key(search->tree, index);
		if (key == last->ancestors[0] || key == last->ancestors[1]) {
			search->index = index;
			search->extent = EXTENT_WHOLE;
			search->moved_up = true;
			return;
		}
	}
}

/* What the operator wants stopped last is considered only if nothing else qualifies. */
static bool victim_find_grower(struct search *search, enum blame_measure measure)
{
	const struct victim_query *query = search->query;
	const struct node *root = search->tree->nodes;

	search->blame.measure = measure;
	for (int includes_last = false; includes_last <= true; includes_last++) {
		search->blame.includes_last = includes_last;
		search->protected_bytes = blame_tree(search->tree, &search->blame);
		if (root->pick == NO_NODE)
			continue;

		search->index = root->pick;
		search->extent = search->tree->nodes[root->pick].extent;
		search->blamed_bytes = root->blamed_bytes;
		search->rank_bytes = root->rank_bytes;
		victim_move_up(search);
		if (root->rank_bytes >= search->protected_bytes / PROTECTED_DIVISOR &&
		    (root->rank_bytes >= query->least_growth_bytes ||
		     (search->moved_up &&
		      root->rank_bytes >=
			      MAX(query->significant_bytes / RELAPSE_DIVISOR, MIN_GROWTH_BYTES))))
			return true;

		search->moved_up = false;
	}

	search->index = NO_NODE;
	search->blamed_bytes = search->rank_bytes = 0;
	return false;
}

/* Stops this process, or the largest indivisible node that holds it. */
static void victim_take_process(struct search *search, size_t index)
{
	search->index = index;
	search->extent = EXTENT_PROCESS;
	search->blamed_bytes = tree_figures(search->tree, index)->growth_bytes;
	search->moved_up = false;
	for (; index != NO_NODE; index = search->tree->nodes[index].parent) {
		if (search->tree->nodes[index].is_indivisible) {
			search->index = index;
			search->extent = EXTENT_WHOLE;
		}
	}
}

/* The largest process with this preference, by usage times weight, or NO_NODE. */
static size_t victim_find_largest(const struct search *search, enum preference preference,
				  uint64_t least_bytes)
{
	const struct tree *tree = search->tree;
	uint64_t best_score = 0;
	size_t best = NO_NODE;

	for (size_t i = tree->scan->cgroup_count; i < tree->count; i++) {
		const struct process_record *process = tree_process(tree, i);
		uint64_t score = process->figures.usage_bytes / 1000 * MIN(process->weight, 2000);

		if (tree->nodes[i].preference == preference && !process->siblings &&
		    blame_may_stop(tree, &search->blame, i) &&
		    process->figures.usage_bytes >= least_bytes && score > best_score) {
			best = i;
			best_score = score;
		}
	}
	return best;
}

/*
 * The operator has offered these, so they go even when idle. As in earlyoom, --prefer is worth 30%
 * of the memory. A cgroup with `stop = first` goes before anything else.
 */
static void victim_consider_preferred(struct search *search)
{
	size_t index = victim_find_largest(search, PREFERENCE_FIRST, MIB);
	const struct process_record *process;

	if (index == NO_NODE || (search->index != NO_NODE &&
				 search->tree->nodes[search->index].preference == PREFERENCE_FIRST))
		return;

	process = tree_process(search->tree, index);
	if (!process->preferred ||
	    process->figures.usage_bytes + search->query->total_bytes / 10 * 3 > search->rank_bytes)
		victim_take_process(search, index);
}

static void victim_search(struct search *search)
{
	const struct victim_query *query = search->query;
	bool found = victim_find_grower(search, BLAME_ACTIVE);
	bool is_protected = search->protected_bytes >= query->significant_bytes;
	size_t idle;

	if (!found && !is_protected && query->is_out_of_room)
		found = victim_find_grower(search, query->is_thrashing ? BLAME_PAST : BLAME_STREAK);
	if (found || is_protected || query->last_resort_bytes)
		victim_consider_preferred(search);

	search->choice->objection = is_protected ? DAEMON_PROTECTED : DAEMON_NO_VICTIM;
	if (search->index != NO_NODE || is_protected || !query->last_resort_bytes)
		return;

	search->blame.measure = BLAME_PAST;
	if (blame_tree(search->tree, &search->blame) >= query->significant_bytes ||
	    search->tree->nodes->rank_bytes >= query->significant_bytes)
		return;

	idle = victim_find_largest(search, PREFERENCE_NONE, query->last_resort_bytes);
	if (idle == NO_NODE)
		idle = victim_find_largest(search, PREFERENCE_LAST, query->last_resort_bytes);
	if (idle != NO_NODE)
		victim_take_process(search, idle);
}

static void victim_describe(const struct tree *tree, size_t index, enum extent extent,
			    struct candidate *candidate)
{
	const struct node *node = &tree->nodes[index];
	const struct process_record *top = tree_process(tree, index);
	const struct process_record *lead =
		tree_process(tree, extent == EXTENT_PROCESS ? index : node->lead);
	size_t cgroup = !top && extent == EXTENT_WHOLE ? index : scan_cgroup_of(tree->scan, lead);
	const struct figures *figures = tree_figures(tree, index);

	*candidate = (struct candidate){
		.kind = extent == EXTENT_PROCESS && !lead->siblings ? VICTIM_PROCESS : VICTIM_GROUP,
		.group = top && node->is_job ? top->pid : tree->scan->cgroups[cgroup].id,
		.processes = extent == EXTENT_PROCESS ? lead->siblings + 1 : node->processes,
		.usage_bytes = extent == EXTENT_PROCESS ? figures->usage_bytes : node->usage_bytes,
		.leak_bytes = extent == EXTENT_GROWERS ? 0 : figures->leak_bytes,
		.pid = lead->pid,
		.start_ticks = lead->start_ticks,
		.uid = lead->uid,
		.own_usage_bytes = lead->figures.usage_bytes,
		.rate_bytes_per_s = lead->rate_bytes_per_s,
		.preferred = node->preference == PREFERENCE_FIRST,
		.avoided = node->preference == PREFERENCE_LAST,
	};
	memcpy(candidate->name, lead->name, sizeof(lead->name));
	scan_cgroup_path(tree->scan, cgroup, candidate->cgroup);
	if (node->is_job)
		candidate->kind = VICTIM_JOB;
	else if (!top && extent == EXTENT_WHOLE)
		candidate->kind = names_cgroup_role(candidate->cgroup) == ROLE_SLURM_JOB ?
					  VICTIM_SLURM_JOB :
					  VICTIM_SERVICE;
}

static bool victim_includes(const struct search *search, size_t index)
{
	const struct node *top = &search->tree->nodes[search->index];
	const struct process_record *process = tree_process(search->tree, index);
	const struct process_record *lead =
		tree_process(search->tree, search->extent == EXTENT_PROCESS ?
						   search->index :
						   search->tree->nodes[search->index].lead);

	if (!blame_may_stop(search->tree, &search->blame, index))
		return false;
	if (process &&
	    (process == lead || (search->query->takes_process_group && lead->process_group &&
				 process->process_group == lead->process_group)))
		return true;
	if (search->extent == EXTENT_PROCESS || !tree_contains(search->tree, search->index, index))
		return false;

	if (search->extent == EXTENT_WHOLE)
		return true;
	if (!process || !blame_has_grown(process) || strcmp(process->name, lead->name) != 0)
		return false;

	return !(top->is_supervisor || top->is_shielded) ||
	       blame_is_swarm_sized(&search->blame, process);
}

/* A service's main process is the oldest of those in its cgroup whose parent is systemd. */
static bool victim_is_main_process(const struct scan *scan, const struct process_record *process)
{
	if (!process->started_by_systemd ||
	    fnmatch("*.service", scan->cgroups[scan_cgroup_of(scan, process)].name, 0))
		return false;

	for (size_t i = 0; i < scan->process_count; i++) {
		const struct process_record *other = &scan->processes[i];

		if (other->cgroup == process->cgroup && other->started_by_systemd &&
		    other->start_ticks < process->start_ticks)
			return false;
	}
	return true;
}

static void victim_note_parent(const struct search *search, const struct process_record *process)
{
	const struct scan *scan = search->tree->scan;
	size_t index = scan_find_process(scan, process->parent_pid);
	const struct process_record *parent = index == ID_MAP_NONE ? NULL : &scan->processes[index];
	struct candidate *victim = &search->choice->victim;

	if (!victim->main_pid && victim_is_main_process(scan, process))
		victim->main_pid = process->pid;

	if (parent && parent->cgroup == process->cgroup && parent->pid != 1 &&
	    !search->choice->chosen[scan->cgroup_count + index] && victim->kind != VICTIM_JOB) {
		victim->left_parent = parent->pid;
		memcpy(victim->parent_name, parent->name, sizeof(parent->name));
	}
}

static void victim_collect(struct search *search)
{
	struct candidate *victim = &search->choice->victim;
	const struct tree *tree = search->tree;
	size_t parent = tree->nodes[search->index].parent;
	uint64_t usage_bytes = 0;

	victim_describe(tree, search->index, search->extent, victim);
	victim->moved_up = search->moved_up;
	victim->ancestors[0] = tree_key(tree, parent);
	victim->ancestors[1] = parent == NO_NODE ? 0 : tree_key(tree, tree->nodes[parent].parent);
	for (size_t i = 0; i < tree->count; i++)
		search->choice->chosen[i] = victim_includes(search, i);

	victim->processes = 0;
	for (size_t i = tree->scan->cgroup_count; i < tree->count; i++) {
		const struct process_record *process = tree_process(tree, i);

		if (!search->choice->chosen[i])
			continue;

		victim->processes += process->siblings + 1;
		victim->unmapped_bytes += process->unmapped_bytes;
		usage_bytes += process->figures.usage_bytes;
		victim_note_parent(search, process);
	}

	if (search->extent != EXTENT_WHOLE)
		victim->usage_bytes = usage_bytes;
	if (victim->kind == VICTIM_PROCESS || victim->kind == VICTIM_GROUP)
		victim->kind = victim->processes > 1 ? VICTIM_GROUP : VICTIM_PROCESS;
	victim->growth_bytes = MIN(search->blamed_bytes, victim->usage_bytes);
}

/* The runners-up are taken from the largest nodes that could be stopped whole. */
static bool victim_is_rival(const struct search *search, size_t index)
{
	const struct node *nodes = search->tree->nodes, *node = &nodes[index];

	return index && node->lead != NO_NODE && node->usage_bytes >= MIB && !node->is_supervisor &&
	       !node->is_shielded &&
	       (nodes[node->parent].is_supervisor || nodes[node->parent].is_shielded) &&
	       !search->choice->chosen[node->lead] &&
	       !tree_contains(search->tree, index, search->index);
}

static void victim_list_runners_up(const struct search *search)
{
	struct victim_choice *choice = search->choice;
	const struct tree *tree = search->tree;
	size_t listed[RUNNERS_UP + 1], count = 0;

	for (size_t i = 0; i < tree->count; i++) {
		const struct node *node = &tree->nodes[i];
		size_t place = count;

		if (!victim_is_rival(search, i))
			continue;

		for (; place; place--) {
			const struct node *above = &tree->nodes[listed[place - 1]];

			if (above->rank_bytes + above->usage_bytes / 8 >=
			    node->rank_bytes + node->usage_bytes / 8)
				break;
			listed[place] = listed[place - 1];
		}
		listed[place] = i;
		count = MIN(count + 1, RUNNERS_UP);
	}

	for (size_t i = 0; i < count; i++) {
		const struct node *node = &tree->nodes[listed[i]];
		bool is_alone = node->lead == listed[i] && node->processes == 1;

		victim_describe(tree, listed[i], is_alone ? EXTENT_PROCESS : EXTENT_WHOLE,
				&choice->runners_up[i]);
		choice->runners_up[i].growth_bytes = node->blamed_bytes;
	}
	choice->runner_up_count = count;
}

/* Names the protected process that has grown most recently, or else the largest leak. */
static void victim_name_protected(struct victim_choice *choice)
{
	const struct tree *tree = &choice->tree;
	uint64_t best_bytes = 0;

	for (size_t i = tree->scan->cgroup_count; i < tree->count; i++) {
		const struct figures *figures = tree_figures(tree, i);
		uint64_t bytes =
			MIN(figures->recent_bytes, figures->growth_bytes) + figures->leak_bytes;

		if (tree->nodes[i].preference != PREFERENCE_NEVER || bytes <= best_bytes)
			continue;

		best_bytes = bytes;
		victim_describe(tree, i, EXTENT_PROCESS, &choice->victim);
		choice->victim.growth_bytes = MAX(figures->growth_bytes, figures->leak_bytes);
	}
}

void victim_choose(struct victim_choice *choice, const struct scan *scan,
		   const struct victim_query *query)
{
	struct search search = { .choice = choice,
				 .tree = &choice->tree,
				 .query = query,
				 .blame = { .significant_bytes = query->significant_bytes,
					    .trusts_suspicion = query->follows_a_stop },
				 .index = NO_NODE };

	choice->objection = DAEMON_NO_VICTIM;
	choice->victim = (struct candidate){ 0 };
	choice->runner_up_count = 0;
	tree_build(search.tree, scan);
	if (!search.tree->count)
		return;

	victim_search(&search);
	if (search.index != NO_NODE) {
		choice->objection = DAEMON_NO_REASON;
		victim_collect(&search);
		victim_list_runners_up(&search);
	} else if (choice->objection == DAEMON_PROTECTED) {
		victim_name_protected(choice);
	}
}
