#include "daemon/policy/table.h"

#include <string.h>

/* With this part of the host's latest growth, all of a row's own growth counts. */
#define FULL_SHARE 0.25

/* BPF books growth in steps of this size, so less than this is no evidence. */
#define MIN_RECENT_BYTES (256 * KIB)

/* Something has grown once this part of its size is growth. */
#define GROWN_DIVISOR 8

/* Keeps the counts from overflowing, whatever a trace says. */
#define MAX_SIBLINGS (1 << 20)

static const struct sums no_sums = { .lead = NO_NODE };

/* The part of the growth that counts, given how much of the latest growth came with it. */
static uint64_t table_weigh(const struct table *table, const struct sums *sums)
{
	double share =
		(double)sums->recent_bytes / (double)MAX(table->recent_bytes, MIN_RECENT_BYTES);

	return MAX((uint64_t)((double)sums->growth_bytes * MIN(share / FULL_SHARE, 1)),
		   sums->leak_bytes);
}

static bool table_has_grown(const struct sums *sums, uint64_t bytes)
{
	return sums->leak_bytes || bytes > sums->usage_bytes / GROWN_DIVISOR;
}

/* Of two processes, the one with more recent growth, or else the larger. Either may be NO_NODE. */
static uint16_t table_better_lead(const struct table *table, uint16_t first, uint16_t second)
{
	const struct figures *a, *b;

	if (first == NO_NODE || second == NO_NODE)
		return MIN(first, second);

	a = tree_figures(&table->tree, first);
	b = tree_figures(&table->tree, second);
	if (a->recent_bytes != b->recent_bytes)
		return a->recent_bytes > b->recent_bytes ? first : second;

	return a->usage_bytes >= b->usage_bytes ? first : second;
}

/*
 * A large part's growth is weighed by itself, so that its finished start-up is not added. Small
 * parts bring all their growth, because each member of a swarm soon stops growing.
 */
static void table_add(const struct table *table, struct sums *sums, const struct sums *part)
{
	bool is_large = part->frees_bytes + part->file_bytes >= table->query.significant_bytes;

	sums->usage_bytes += part->usage_bytes;
	sums->frees_bytes += part->frees_bytes;
	sums->file_bytes += part->file_bytes;
	sums->growth_bytes += is_large ? table_weigh(table, part) : part->growth_bytes;
	sums->recent_bytes += part->recent_bytes;
	sums->streak_bytes += part->streak_bytes;
	sums->past_bytes += part->past_bytes;
	sums->leak_bytes += part->leak_bytes;
	sums->ahead_bytes += part->ahead_bytes;
	sums->bounded_bytes += part->bounded_bytes;
	sums->idle_bytes += part->idle_bytes;
	sums->processes += part->processes;
	sums->lead = table_better_lead(table, sums->lead, part->lead);
}

static uint64_t table_ahead_bytes(const struct table *table, const struct figures *figures)
{
	return MAX(figures->projected_bytes,
		   table->query.trusts_suspicion ? figures->suspected_bytes : 0);
}

/* Whether a grower could take that much more, once the others' growth has been given back. */
static bool table_fits(const struct table *table, uint64_t bytes, uint64_t growth_bytes)
{
	return bytes <=
	       table->query.available_bytes + saturating_sub(table->growth_bytes, growth_bytes);
}

/* A process without its children, or what no process accounts for in a cgroup. */
static struct sums table_own_sums(const struct table *table, size_t node)
{
	const struct process_record *process = tree_process(&table->tree, node);
	const struct figures *figures = tree_figures(&table->tree, node);
	struct sums sums = { .growth_bytes = figures->growth_bytes,
			     .recent_bytes = figures->recent_bytes,
			     .lead = NO_NODE };

	if (!process)
		return sums;

	sums.usage_bytes = MAX(figures->usage_bytes, figures->frees_bytes + process->file_bytes);
	sums.frees_bytes = figures->frees_bytes;
	sums.file_bytes = process->file_bytes;
	sums.streak_bytes = figures->streak_bytes;
	sums.past_bytes = figures->past_bytes;
	sums.leak_bytes = figures->leak_bytes;
	sums.ahead_bytes = table_ahead_bytes(table, figures);
	if (table_fits(table, process->to_bound_bytes, sums.growth_bytes))
		sums.bounded_bytes = process->bounded_bytes;
	sums.idle_bytes = table_has_grown(&sums, MAX(sums.growth_bytes, sums.past_bytes)) ?
				  0 :
				  sums.frees_bytes + sums.file_bytes;
	sums.processes = (uint32_t)MIN(process->siblings, MAX_SIBLINGS) + 1;
	sums.lead = (uint16_t)node;
	return sums;
}

/* A job's reaper stays, so that its runner learns of the stop. */
bool table_may_stop(const struct table *table, size_t node)
{
	const struct process_record *process = tree_process(&table->tree, node);
	const struct node *place = &table->tree.nodes[node];

	return place->preference != PREFERENCE_NEVER && !place->is_job &&
	       !(process && process->ending);
}

/* Whether everything below a node belongs together, and has the same preference. */
static bool table_goes_whole(const struct table *table, size_t node)
{
	const struct table_node *entry = &table->nodes[node];
	const struct node *place = &table->tree.nodes[node];

	return entry->sums.processes &&
	       (place->is_indivisible || (!place->is_supervisor && powerof2(entry->preferences)));
}

/* Sums up a node whose children are done. A cgroup's figures cover more than its processes'. */
static void table_sum_up(struct table *table, size_t node)
{
	const struct figures *figures = tree_figures(&table->tree, node);
	enum preference preference = table->tree.nodes[node].preference;
	struct table_node *entry = &table->nodes[node];
	struct sums own = table_own_sums(table, node), *sums = &entry->sums;

	*entry = (struct table_node){ .sums = no_sums, .swarm = NO_NODE, .swarm_lead = NO_NODE };
	if (preference == PREFERENCE_NEVER)
		table_add(table, &table->protected, &own);
	if (table_may_stop(table, node))
		table_add(table, sums, &own);
	if (own.processes)
		entry->preferences = (uint8_t)(1U << preference);

	tree_for_each_child(&table->tree, child, node) {
		table_add(table, sums, &table->nodes[child].sums);
		entry->preferences |= table->nodes[child].preferences;
	}
	sums->file_bytes += figures->joint_bytes;
	if (own.processes || !table_goes_whole(table, node))
		return;

	sums->usage_bytes = MAX(sums->usage_bytes, figures->usage_bytes);
	sums->frees_bytes = MAX(sums->frees_bytes, figures->frees_bytes);
	sums->leak_bytes = MAX(sums->leak_bytes, figures->leak_bytes);
	sums->ahead_bytes = sums->ahead_bytes ?: table_ahead_bytes(table, figures);
}

/*
 * A swarm forms where the whole cannot go, or would take large idle processes with it. Among
 * unrelated processes, one that has grown significantly is judged by itself.
 */
static void table_place(struct table *table, size_t node)
{
	size_t parent = table->tree.nodes[node].parent, gatherer = parent;
	struct table_node *entry = &table->nodes[node], *above = &table->nodes[parent];
	uint64_t significant_bytes = table->query.significant_bytes;
	const struct process_record *lead;

	entry->is_in_whole = above->is_in_whole || table_goes_whole(table, parent);
	entry->is_in_indivisible =
		above->is_in_indivisible || table->tree.nodes[parent].is_indivisible;
	if (entry->is_in_indivisible || !table_goes_whole(table, node) ||
	    !table_has_grown(&entry->sums, entry->sums.growth_bytes))
		return;

	lead = tree_process(&table->tree, entry->sums.lead);
	if (table_goes_whole(table, parent) ?
		    above->sums.idle_bytes < significant_bytes :
		    lead->figures.past_bytes / (lead->siblings + 1) >= significant_bytes)
		return;

	if (!table_goes_whole(table, parent) && tree_process(&table->tree, parent))
		gatherer = scan_cgroup_of(table->tree.scan, tree_process(&table->tree, parent));
	entry->swarm = (uint16_t)gatherer;
	table->nodes[gatherer].swarm_lead =
		table_better_lead(table, table->nodes[gatherer].swarm_lead, entry->sums.lead);
}

void table_build(struct table *table, const struct scan *scan, const struct table_query *query)
{
	const struct tree *tree = &table->tree;

	table->query = *query;
	table->growth_bytes = table->recent_bytes = 0;
	table->protected = no_sums;
	tree_build(&table->tree, scan);
	reservations_find(table->reservations, scan, query->total_bytes);
	for (size_t i = 0; i < tree->count; i++)
		table->growth_bytes += tree_figures(tree, i)->growth_bytes;
	for (size_t i = 0; i < tree->count; i++) {
		struct sums own = table_own_sums(table, i);

		table->recent_bytes +=
			own.bounded_bytes > own.growth_bytes / 2 ? 0 : own.recent_bytes;
	}
	for (size_t i = tree->count; i--;)
		table_sum_up(table, tree->order[i]);
	for (size_t i = 1; i < tree->count; i++)
		table_place(table, tree->order[i]);
	table->protected.growth_bytes = table_weigh(table, &table->protected);
}

static bool table_is_in_swarm(const struct table *table, size_t gatherer, size_t node)
{
	const struct tree *tree = &table->tree;
	size_t lead = table->nodes[node].sums.lead, swarm_lead = table->nodes[gatherer].swarm_lead;

	return table->nodes[node].swarm == gatherer &&
	       tree->nodes[lead].preference == tree->nodes[swarm_lead].preference &&
	       !strcmp(tree_process(tree, lead)->name, tree_process(tree, swarm_lead)->name);
}

/* A job's limit is no bound, since its runner has set that from what was available at its start. */
static void table_find_bound(const struct table *table, struct row *row)
{
	const struct process_record *lead = tree_process(&table->tree, row->sums.lead);
	uint64_t to_limit_bytes = row->reservation->to_limit_bytes;
	struct sums *sums = &row->sums;

	row->to_bound_bytes = lead->to_bound_bytes;
	sums->bounded_bytes = MIN(sums->bounded_bytes, sums->growth_bytes);
	if (sums->bounded_bytes > sums->growth_bytes / 2)
		sums->bounded_bytes += sums->ahead_bytes;
	if (!lead->reaper_pid && table_fits(table, to_limit_bytes, sums->growth_bytes)) {
		row->to_bound_bytes = to_limit_bytes;
		sums->bounded_bytes = sums->growth_bytes + sums->ahead_bytes;
	}
}

static struct row table_make_row(const struct table *table, size_t node, enum extent extent,
				 struct sums sums)
{
	const struct tree *tree = &table->tree;
	bool is_cgroup = !tree_process(tree, node) && extent != EXTENT_SWARM;
	size_t cgroup =
		is_cgroup ? node : scan_cgroup_of(tree->scan, tree_process(tree, sums.lead));
	struct row row = { .node = node,
			   .extent = extent,
			   .is_unit = !table->nodes[node].is_in_whole &&
				      (extent == EXTENT_WHOLE || !table_goes_whole(table, node) ||
				       (extent == EXTENT_PROCESS &&
					tree->nodes[node].first_child == NO_NODE)),
			   .preference = tree->nodes[sums.lead].preference,
			   .sums = sums,
			   .reservation = &table->reservations[cgroup] };

	row.sums.frees_bytes += sums.file_bytes;
	row.sums.growth_bytes = table_weigh(table, &sums);
	row.sums.ahead_bytes =
		MIN(sums.ahead_bytes, saturating_sub(sums.usage_bytes, row.sums.growth_bytes));
	table_find_bound(table, &row);
	return row;
}

/* The pages that a process still shares with a fork stay when it goes alone. */
struct row table_process_row(const struct table *table, size_t node)
{
	struct sums sums = table_own_sums(table, node);
	uint64_t shared_bytes = 0;

	tree_for_each_child(&table->tree, child, node)
		shared_bytes = MAX(shared_bytes, tree_process(&table->tree, child)->shared_bytes);
	sums.frees_bytes = saturating_sub(sums.frees_bytes, shared_bytes);
	return table_make_row(table, node, EXTENT_PROCESS, sums);
}

/* Returns no_sums if the node has no such row. */
static struct sums table_group_sums(const struct table *table, size_t node, enum extent extent)
{
	const struct table_node *entry = &table->nodes[node];
	const struct node *place = &table->tree.nodes[node];
	struct sums sums = no_sums, own = table_own_sums(table, node);
	size_t members = 0;

	if (extent == EXTENT_WHOLE)
		return table_goes_whole(table, node) && place->first_child != NO_NODE ?
			       entry->sums :
			       no_sums;
	if (extent == EXTENT_SESSION && place->is_session && !own.processes &&
	    !table->tree.scan->cgroups[node].is_boundary && table_may_stop(table, node)) {
		sums = entry->sums;
		sums.growth_bytes = own.growth_bytes;
		sums.recent_bytes = own.recent_bytes;
		sums.streak_bytes = sums.leak_bytes = sums.ahead_bytes = sums.bounded_bytes = 0;
	}
	if (extent == EXTENT_SESSION || entry->swarm_lead == NO_NODE)
		return sums;

	for (size_t i = 0; i < table->tree.count; i++) {
		if (table_is_in_swarm(table, node, i)) {
			table_add(table, &sums, &table->nodes[i].sums);
			members++;
		}
	}
	return members > 1 ? sums : no_sums;
}

bool table_next_row(const struct table *table, size_t *cursor, struct row *row)
{
	while (*cursor < table->tree.count * EXTENTS) {
		size_t node = *cursor / EXTENTS;
		enum extent extent = (*cursor)++ % EXTENTS;
		struct sums sums;

		if (table->nodes[node].is_in_indivisible)
			continue;
		if (extent == EXTENT_PROCESS) {
			if (!tree_process(&table->tree, node) || !table_may_stop(table, node))
				continue;
			*row = table_process_row(table, node);
			return true;
		}

		sums = table_group_sums(table, node, extent);
		if (sums.processes) {
			*row = table_make_row(table, node, extent, sums);
			return true;
		}
	}
	return false;
}

bool table_contains(const struct table *table, const struct row *row, size_t node)
{
	if (row->extent == EXTENT_PROCESS)
		return node == row->node;

	for (; node != NO_NODE; node = table->tree.nodes[node].parent) {
		if (row->extent == EXTENT_SWARM ? table_is_in_swarm(table, row->node, node) :
						  node == row->node)
			return true;
	}
	return false;
}

/* Whether a row is a branch of a fork bomb or the like, whose other branches would grow back. */
static bool table_is_swarm_branch(const struct table *table, const struct row *row)
{
	const struct process_record *top = tree_process(&table->tree, row->node), *parent;

	if (!top || row->extent == EXTENT_SWARM)
		return false;

	parent = tree_process(&table->tree, table->tree.nodes[row->node].parent);
	return row->sums.processes > 1 &&
	       (top->is_fork || top->siblings || (parent && !strcmp(parent->name, top->name)));
}

/*
 * A main process with all its children is the service, and no part of it. A branch of a swarm goes
 * alone only to spare large idle processes.
 */
bool table_is_part(const struct table *table, const struct row *row, const struct row *part)
{
	bool is_cgroup = part->extent == EXTENT_WHOLE && !tree_process(&table->tree, part->node);

	if (row->extent == EXTENT_PROCESS || part->extent == EXTENT_SESSION ||
	    (part->node == row->node && part->extent == row->extent) ||
	    !table_contains(table, row, part->node))
		return false;
	if (table_is_swarm_branch(table, part))
		return row->sums.idle_bytes >= table->query.significant_bytes;

	return is_cgroup || part->extent == EXTENT_PROCESS ||
	       part->sums.processes < row->sums.processes;
}
