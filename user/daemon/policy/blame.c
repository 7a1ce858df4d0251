#include "daemon/policy/blame.h"

#include <string.h>

/* A node with this part of the latest growth is blamed for all of its own growth. */
#define FULL_SHARE 0.25

/* BPF books growth in steps of this size, so less than this is no evidence. */
#define MIN_RECENT_BYTES (256 * KIB)

/* A process counts as a grower once this part of its size is growth. */
#define GROWN_DIVISOR 8

struct pass {
	struct tree *tree;
	const struct blame_query *query;
	uint64_t recent_bytes; /* of the whole host */
	struct node protected; /* sums of what may not be stopped */
};

bool blame_has_grown(const struct process_record *process)
{
	const struct figures *figures = &process->figures;

	return figures->leak_bytes || figures->growth_bytes > figures->usage_bytes / GROWN_DIVISOR;
}

bool blame_is_swarm_sized(const struct blame_query *query, const struct process_record *process)
{
	uint64_t grown_bytes = MAX(process->figures.growth_bytes, process->past_bytes);

	return grown_bytes / (process->siblings + 1) < query->significant_bytes;
}

bool blame_may_stop(const struct tree *tree, const struct blame_query *query, size_t index)
{
	const struct process_record *process = tree_process(tree, index);
	const struct node *node = &tree->nodes[index];

	return node->preference != PREFERENCE_NEVER && !node->is_job &&
	       (query->includes_last || node->preference != PREFERENCE_LAST) &&
	       !(process && process->ending);
}

/* The part of a growth that counts, given how much of the latest growth came with it. */
static uint64_t blame_weigh(const struct pass *pass, uint64_t growth_bytes, uint64_t recent_bytes)
{
	double share = (double)recent_bytes / (double)MAX(pass->recent_bytes, MIN_RECENT_BYTES);

	if (pass->query->measure != BLAME_ACTIVE || share >= FULL_SHARE)
		return growth_bytes;

	return (uint64_t)((double)growth_bytes * share / FULL_SHARE);
}

static uint64_t blame_own_growth_bytes(const struct pass *pass, size_t index)
{
	const struct process_record *process = tree_process(pass->tree, index);

	if (process && pass->query->measure == BLAME_STREAK)
		return process->streak_bytes;
	if (process && pass->query->measure == BLAME_PAST)
		return MAX(process->past_bytes, process->figures.growth_bytes);

	return tree_figures(pass->tree, index)->growth_bytes;
}

/*
 * Small parts add up even when idle, because they may be members of a swarm. A large part brings
 * only the growth that it is blamed for itself.
 */
static void blame_add(const struct pass *pass, struct node *sum, uint64_t growth_bytes,
		      uint64_t recent_bytes)
{
	sum->recent_bytes += recent_bytes;
	sum->growth_bytes += growth_bytes < pass->query->significant_bytes ?
				     growth_bytes :
				     blame_weigh(pass, growth_bytes, recent_bytes);
}

/* Of two processes, the one with more recent growth, or else the larger. Either may be NO_NODE. */
static size_t blame_better_lead(const struct tree *tree, size_t first, size_t second)
{
	const struct figures *a, *b;

	if (first == NO_NODE || second == NO_NODE)
		return MIN(first, second);

	a = tree_figures(tree, first);
	b = tree_figures(tree, second);
	if (a->recent_bytes != b->recent_bytes)
		return a->recent_bytes > b->recent_bytes ? first : second;

	return a->usage_bytes >= b->usage_bytes ? first : second;
}

/* oom_score_adj is a factor. Added, as in the kernel, it would let a tiny process outrank a
 * runaway. */
static uint64_t blame_score(const struct tree *tree, const struct node *node)
{
	const struct process_record *lead = tree_process(tree, tree->nodes[node->pick].lead);

	return node->rank_bytes / 1000 * MIN(lead->weight, 2000);
}

/* Starts a node's sums with its own figures. */
static void blame_start(struct pass *pass, size_t index)
{
	const struct process_record *process = tree_process(pass->tree, index);
	const struct figures *figures = tree_figures(pass->tree, index);
	uint64_t growth_bytes = blame_own_growth_bytes(pass, index);
	struct node *node = &pass->tree->nodes[index];

	node->usage_bytes = node->growth_bytes = node->recent_bytes = 0;
	node->blamed_bytes = node->rank_bytes = node->processes = 0;
	node->lead = node->pick = NO_NODE;
	node->has_idle = node->is_shielded = false;
	if ((process && process->ending) || node->is_job)
		return;

	node->is_shielded = !blame_may_stop(pass->tree, pass->query, index);
	if (node->is_shielded || (!process && node->is_supervisor && !node->is_indivisible)) {
		blame_add(pass, &pass->protected, growth_bytes, figures->recent_bytes);
		pass->protected.blamed_bytes += process ? figures->leak_bytes : 0;
		return;
	}

	blame_add(pass, node, growth_bytes, figures->recent_bytes);
	if (!process)
		return;

	node->lead = (uint16_t)index;
	node->processes = (uint32_t)process->siblings + 1;
	node->usage_bytes = figures->usage_bytes;
	node->has_idle = figures->usage_bytes >= pass->query->significant_bytes &&
			 !blame_has_grown(process) &&
			 process->past_bytes <= figures->usage_bytes / GROWN_DIVISOR;
}

/* Adds up the children, and returns the one with the best pick, or NULL. */
static const struct node *blame_gather(struct pass *pass, size_t index)
{
	struct tree *tree = pass->tree;
	struct node *node = &tree->nodes[index];
	const struct node *best = NULL;

	tree_for_each_child(tree, at, index)
	{
		const struct node *child = &tree->nodes[at];

		blame_add(pass, node, child->growth_bytes, child->recent_bytes);
		node->usage_bytes += child->usage_bytes;
		node->processes += child->processes;
		node->is_shielded |= child->is_shielded;
		node->has_idle |= child->has_idle;
		node->lead = (uint16_t)blame_better_lead(tree, node->lead, child->lead);
		if (child->pick != NO_NODE &&
		    (!best || blame_score(tree, child) > blame_score(tree, best)))
			best = child;
	}
	if (!tree_process(tree, index) && !node->is_shielded)
		node->usage_bytes = MAX(node->usage_bytes, tree_figures(tree, index)->usage_bytes);
	return best;
}

static uint64_t blame_projection_bytes(const struct pass *pass, size_t index)
{
	const struct figures *figures = tree_figures(pass->tree, index);

	return MAX(figures->projected_bytes,
		   pass->query->trusts_suspicion ? figures->suspected_bytes : 0);
}

static void blame_end_here(struct pass *pass, size_t index, enum extent extent,
			   uint64_t blamed_bytes)
{
	struct node *node = &pass->tree->nodes[index];

	node->pick = (uint16_t)index;
	node->extent = extent;
	node->rank_bytes = node->blamed_bytes = blamed_bytes;
}

static void blame_descend(struct node *node, const struct node *child)
{
	node->pick = child->pick;
	node->blamed_bytes = child->blamed_bytes;
	node->rank_bytes = child->rank_bytes;
}

/* A leak's projection raises the rank, but never above the size of what would be stopped. */
static void blame_project(struct pass *pass, size_t index)
{
	struct node *node = &pass->tree->nodes[index];
	const struct node *pick = &pass->tree->nodes[node->pick];
	uint64_t usage_bytes = pick->extent == EXTENT_PROCESS ?
				       tree_figures(pass->tree, node->pick)->usage_bytes :
				       pick->usage_bytes;

	node->rank_bytes =
		MAX(node->rank_bytes,
		    MIN(node->blamed_bytes + blame_projection_bytes(pass, index), usage_bytes));
}

/* Among unrelated children, only small ones that run the same program are blamed together. */
static uint64_t blame_swarm_bytes(const struct pass *pass, size_t index)
{
	const struct tree *tree = pass->tree;
	const char *name = tree_process(tree, tree->nodes[index].lead)->name;
	struct node swarm = { 0 };

	tree_for_each_child(tree, at, index)
	{
		const struct node *child = &tree->nodes[at];

		if (child->lead != NO_NODE &&
		    child->growth_bytes < pass->query->significant_bytes &&
		    blame_is_swarm_sized(pass->query, tree_process(tree, child->lead)) &&
		    !strcmp(tree_process(tree, child->lead)->name, name))
			blame_add(pass, &swarm, child->growth_bytes, child->recent_bytes);
	}
	return blame_weigh(pass, swarm.growth_bytes, swarm.recent_bytes);
}

static void blame_among_unrelated(struct pass *pass, size_t index, const struct node *best)
{
	uint64_t swarm_bytes = blame_swarm_bytes(pass, index);

	if (!best)
		return;

	if (best->rank_bytes < pass->query->significant_bytes && swarm_bytes > 2 * best->rank_bytes)
		blame_end_here(pass, index, EXTENT_GROWERS, swarm_bytes);
	else
		blame_descend(&pass->tree->nodes[index], best);
}

/* Whether one child accounts for so much of the growth that the blame descends to it. */
static bool blame_explains(const struct pass *pass, const struct node *node,
			   const struct node *child, uint64_t total_bytes)
{
	const struct process_record *process = tree_process(pass->tree, child->pick);

	/* Siblings that share a record are a swarm, so their parent is to blame. */
	if (process && process->siblings && &pass->tree->nodes[child->pick] == child)
		return false;
	if (child->blamed_bytes > total_bytes / 2 || child->rank_bytes > total_bytes)
		return true;

	return child->blamed_bytes >= pass->query->significant_bytes &&
	       (node->is_session || child->recent_bytes > node->recent_bytes / 4 * 3);
}

/* For a service, or a process whose children work for it. These can be blamed as a whole. */
static void blame_among_related(struct pass *pass, size_t index, const struct node *best)
{
	const struct figures *own = tree_figures(pass->tree, index);
	bool is_cgroup = !tree_process(pass->tree, index);
	struct node *node = &pass->tree->nodes[index];
	uint64_t total_bytes =
		MAX(blame_weigh(pass, node->growth_bytes, node->recent_bytes), own->leak_bytes);

	if (best && blame_explains(pass, node, best, total_bytes)) {
		const struct node *pick = &pass->tree->nodes[best->pick];

		/* A main process with all its children is the service. */
		if (is_cgroup && pick->extent == EXTENT_WHOLE && pick->processes == node->processes)
			blame_end_here(pass, index, EXTENT_WHOLE, best->blamed_bytes);
		else
			blame_descend(node, best);
		node->rank_bytes = best->rank_bytes;
	} else if (total_bytes) {
		bool has_no_growers =
			is_cgroup && !blame_has_grown(tree_process(pass->tree, node->lead));
		bool is_all_growth = !node->has_idle && total_bytes >= node->usage_bytes / 4;

		blame_end_here(pass, index,
			       has_no_growers || is_all_growth ? EXTENT_WHOLE : EXTENT_GROWERS,
			       total_bytes);
	}
	if (is_cgroup && node->pick != NO_NODE)
		blame_project(pass, index);
}

/* Blames a process for its own growth, if that is more than its descendants'. */
static bool blame_process_itself(struct pass *pass, size_t index, const struct node *best)
{
	const struct process_record *process = tree_process(pass->tree, index);
	struct node *node = &pass->tree->nodes[index];
	uint64_t own_bytes;

	if (!process || !blame_may_stop(pass->tree, pass->query, index))
		return false;

	own_bytes = MAX(blame_weigh(pass, blame_own_growth_bytes(pass, index),
				    process->figures.recent_bytes),
			process->figures.leak_bytes);
	blame_end_here(pass, index, EXTENT_PROCESS, own_bytes);
	blame_project(pass, index);
	if (node->rank_bytes > (best ? best->rank_bytes : 0) &&
	    node->rank_bytes >= blame_weigh(pass, node->growth_bytes, node->recent_bytes) / 2) {
		node->lead = (uint16_t)index;
		return true;
	}

	node->pick = NO_NODE;
	node->blamed_bytes = node->rank_bytes = 0;
	return false;
}

static void blame_node(struct pass *pass, size_t index)
{
	struct node *node = &pass->tree->nodes[index];
	const struct node *best;

	blame_start(pass, index);
	best = blame_gather(pass, index);
	if (node->lead == NO_NODE) {
		blame_add(pass, &pass->protected, node->growth_bytes, node->recent_bytes);
		node->growth_bytes = node->recent_bytes = 0;
		return;
	}
	if (blame_process_itself(pass, index, best))
		return;

	if (!node->is_indivisible && (node->is_supervisor || node->is_shielded))
		blame_among_unrelated(pass, index, best);
	else
		blame_among_related(pass, index, best);

	if (node->is_indivisible && node->pick != NO_NODE) {
		node->pick = (uint16_t)index;
		node->extent = EXTENT_WHOLE;
		node->blamed_bytes = MAX(node->blamed_bytes,
					 blame_weigh(pass, node->growth_bytes, node->recent_bytes));
		node->rank_bytes = MAX(node->rank_bytes, node->blamed_bytes);
	}
}

uint64_t blame_tree(struct tree *tree, const struct blame_query *query)
{
	struct pass pass = { .tree = tree, .query = query };

	for (size_t i = 0; i < tree->count; i++)
		pass.recent_bytes += tree_figures(tree, i)->recent_bytes;
	for (size_t i = tree->count; i--;)
		blame_node(&pass, tree->order[i]);

	return MAX(blame_weigh(&pass, pass.protected.growth_bytes, pass.protected.recent_bytes),
		   pass.protected.blamed_bytes);
}
