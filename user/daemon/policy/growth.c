#include "daemon/policy/growth.h"

#include <math.h>
#include <string.h>

/* Half-lives. recent_bytes also halves whenever the host grows by half the significant amount. */
#define RUN_HALF_LIFE_NS (30 * SECOND_NS)
#define RECENT_HALF_LIFE_NS SECOND_NS
#define HIGH_HALF_LIFE_NS (600 * SECOND_NS)
#define EMPTIED_HALF_LIFE_NS \
	(20 * SECOND_NS) /* of the high of a node that has freed most of its memory */

/* A growing process takes its next step within twice its usual pause, or within this time. */
#define MIN_PATIENCE_NS (50 * MS_NS)

/* BPF counts allocations in batches, so a process may have made more than its count says. */
#define CREDIT_FACTOR 2

#define MAX_ENDED_ANCESTORS 32

struct update {
	struct growth_tracker *tracker;
	struct scan *scan;
	struct growth_entry *entries; /* the cgroups', then the processes' */
	uint64_t elapsed_ns, significant_bytes;
	bool is_first;
	float changes[GROWTH_MAX_ENTRIES]; /* of usage, and later of the high-water mark */
};

static float growth_decay(uint64_t amount, uint64_t half_life)
{
	return exp2f(-(float)amount / (float)MAX(half_life, 1));
}

static float growth_difference(uint64_t now, uint64_t before)
{
	return (float)(int64_t)(now - before);
}

/* Starts a node's entry from that of the last scan. Returns false if it had none. */
static bool growth_carry_over(struct update *update, size_t index, uint64_t key)
{
	struct growth_tracker *tracker = update->tracker;
	size_t before = id_map_get(&tracker->by_key, key);
	struct growth_entry *entry = &update->entries[index];

	*entry = (struct growth_entry){ 0 };
	if (before != ID_MAP_NONE) {
		*entry = tracker->entries[tracker->current][before];
		tracker->entries[tracker->current][before].next = (uint16_t)index;
	}
	entry->parent = entry->cgroup = entry->next = ID_MAP_NONE;
	return before != ID_MAP_NONE;
}

/* The shares of the closest cgroup, from this one upwards, that has figures of its own. */
static struct growth_share *growth_shares(const struct update *update, size_t cgroup)
{
	while (cgroup && !update->scan->cgroups[cgroup].raw.is_accounted)
		cgroup = update->scan->cgroups[cgroup].parent;
	return update->tracker->shares[cgroup];
}

static void growth_read_cgroup(struct update *update, size_t index)
{
	const struct cgroup_record *cgroup = &update->scan->cgroups[index];
	const uint64_t counters[POOLS] = { cgroup->raw.shmem_bytes, cgroup->raw.kernel_bytes };
	struct growth_entry *entry = &update->entries[index];
	bool is_known = growth_carry_over(update, index, scan_cgroup_key(cgroup));

	for (int pool = 0; pool < POOLS; pool++) {
		float change = update->is_first || !cgroup->raw.is_accounted ?
				       0 :
				       growth_difference(counters[pool], entry->counters[pool]);

		/* A cgroup that was empty may hold old files. It has gained no more than its
		 * parent. */
		if (!is_known && index)
			change = MIN(change,
				     MAX(growth_shares(update, cgroup->parent)[pool].change, 0));

		entry->counters[pool] = counters[pool];
		update->tracker->shares[index][pool] =
			(struct growth_share){ .change = change, .held = entry->held[pool] };
		if (index)
			growth_shares(update, cgroup->parent)[pool].change -= change;
	}
}

/* A fall is first put down to a process that is ending, so that it hides no sibling's growth. */
static void growth_take_fall(struct growth_share *shares, struct growth_entry *entry)
{
	for (int pool = 0; pool < POOLS; pool++) {
		float freed = MIN(entry->held[pool], MAX(-shares[pool].change, 0));

		shares[pool].change += freed;
		entry->held[pool] -= freed;
		entry->pool_run = MAX(entry->pool_run - freed, 0);
	}
}

static void growth_read_process(struct update *update, size_t index,
				const struct process_record *process)
{
	const uint64_t counters[POOLS] = { process->raw.shmem_bytes, process->raw.kernel_bytes };
	struct growth_share *shares = growth_shares(update, process->cgroup);
	bool is_known = growth_carry_over(update, index, scan_process_key(process));
	struct growth_entry *entry = &update->entries[index];
	float change = growth_difference(process->raw.own_bytes, entry->own);
	size_t parent = scan_find_process(update->scan, process->parent_pid);

	entry->cgroup = (uint16_t)process->cgroup;
	if (parent != ID_MAP_NONE)
		entry->parent = (uint16_t)(update->scan->cgroup_count + parent);

	/* A process that has only moved between records has not grown. */
	if (!is_known || process->raw.is_shared)
		change = MIN(change, (float)process->raw.fresh_bytes);
	update->changes[index] = update->is_first ? 0 : change;
	entry->own = process->raw.own_bytes;

	for (int pool = 0; pool < POOLS; pool++) {
		entry->credit[pool] *= growth_decay(update->elapsed_ns, RECENT_HALF_LIFE_NS);
		if (is_known || process->raw.age_ns <= update->elapsed_ns)
			entry->credit[pool] +=
				(float)saturating_sub(counters[pool], entry->counters[pool]);
		entry->counters[pool] = counters[pool];
		shares[pool].credit += entry->credit[pool];
	}

	if (process->ending)
		growth_take_fall(shares, entry);
	for (int pool = 0; pool < POOLS; pool++)
		shares[pool].held += entry->held[pool];
}

/*
 * At an exit or exec, BPF adds a process's counts to its parent's. Only the part that no scan has
 * seen is news. The rest would let the parent claim what its other children allocate.
 */
static void growth_discount_handover(struct update *update, const struct growth_entry *before,
				     const struct growth_entry *child)
{
	size_t parent = child->parent;
	struct growth_entry *heir;

	/* A pid that is reused during a scan can make the parents form a cycle. */
	for (int depth = 0; parent != ID_MAP_NONE && before[parent].next == ID_MAP_NONE; depth++)
		parent = depth < MAX_ENDED_ANCESTORS ? before[parent].parent : ID_MAP_NONE;
	if (parent == ID_MAP_NONE)
		return;

	heir = &update->entries[before[parent].next];
	for (int pool = 0; pool < POOLS; pool++) {
		uint64_t kept = child->next == ID_MAP_NONE ?
					0 :
					update->entries[child->next].counters[pool];
		float seen =
			MIN((float)saturating_sub(child->counters[pool], kept), heir->credit[pool]);

		heir->credit[pool] -= seen;
		growth_shares(update, heir->cgroup)[pool].credit -= seen;
	}
}

/*
 * A loop of short commands is a swarm that is spread over time. So when a small process ends, what
 * it added to the pools passes to its parent. A large one was large enough to be blamed itself.
 */
static void growth_inherit(struct update *update, struct growth_entry *ended,
			   struct growth_entry *heir)
{
	heir->run += ended->pool_run;
	heir->pool_run += ended->pool_run;
	heir->recent += MIN(ended->recent, ended->pool_run);
	for (int pool = 0; pool < POOLS; pool++) {
		heir->held[pool] += ended->held[pool];
		growth_shares(update, heir->cgroup)[pool].held += ended->held[pool];
		/* This much is not discounted, so the loop shares in its next command's growth. */
		ended->counters[pool] =
			saturating_sub(ended->counters[pool], (uint64_t)ended->held[pool]);
	}
}

static void growth_settle_ended(struct update *update, const struct growth_entry *before,
				struct growth_entry *ended)
{
	const struct growth_entry *parent =
		ended->parent == ID_MAP_NONE ? NULL : &before[ended->parent];
	bool is_small = ended->pool_run < (float)update->significant_bytes;
	size_t cgroup = before[ended->cgroup].next;

	if (cgroup != ID_MAP_NONE)
		growth_take_fall(growth_shares(update, cgroup), ended);

	if (is_small && parent && parent->next != ID_MAP_NONE && parent->cgroup == ended->cgroup) {
		growth_inherit(update, ended, &update->entries[parent->next]);
		return;
	}

	/*
	 * What it has left behind stays the host's latest growth, or an earlier one would seem so.
	 * The root keeps that, because the root is never blamed.
	 */
	update->entries[0].recent += MIN(ended->recent, ended->pool_run);
}

static void growth_settle_exits(struct update *update)
{
	struct growth_tracker *tracker = update->tracker;
	struct growth_entry *before = tracker->entries[tracker->current];

	for (struct growth_entry *entry = before; entry < before + tracker->count; entry++) {
		if (entry->cgroup == ID_MAP_NONE)
			continue;

		if (entry->next == ID_MAP_NONE)
			growth_settle_ended(update, before, entry);
		growth_discount_handover(update, before, entry);
	}
}

/* A rise goes to the processes by their credit, and a fall to all nodes by what they hold. */
static float growth_claim(const struct growth_share *share, const struct growth_entry *entry,
			  int pool, bool is_cgroup)
{
	float claimed = MIN(share->change, CREDIT_FACTOR * share->credit);

	if (share->change < 0)
		return entry->held[pool] * MAX(share->change / MAX(share->held, 1), -1);
	if (is_cgroup)
		return share->change - claimed;

	return claimed * entry->credit[pool] / MAX(share->credit, 1);
}

static void growth_advance(struct update *update, size_t index, const struct growth_share *shares)
{
	struct growth_entry *entry = &update->entries[index];
	float decay = growth_decay(update->elapsed_ns, RUN_HALF_LIFE_NS);
	float pooled = 0, change;

	for (int pool = 0; pool < POOLS; pool++) {
		float claim = growth_claim(&shares[pool], entry, pool,
					   index < update->scan->cgroup_count);

		/* The host's kernel memory is a difference of large figures, and too rough to
		 * blame. */
		if (!index && pool == POOL_KERNEL)
			continue;

		entry->held[pool] = MAX(entry->held[pool] + claim, 0);
		entry->credit[pool] = MAX(entry->credit[pool] - MAX(claim, 0), 0);
		pooled += claim;
	}

	change = update->changes[index] + pooled;
	entry->run = MAX(entry->run * decay + change, 0);
	entry->pool_run = MAX(entry->pool_run * decay + pooled, 0);

	/* Taking back what it has lately freed is no growth. */
	entry->below_high *= growth_decay(
		update->elapsed_ns,
		entry->below_high > (float)entry->own ? EMPTIED_HALF_LIFE_NS : HIGH_HALF_LIFE_NS);
	entry->retaken = MAX(entry->retaken + MIN(change, entry->below_high), 0);
	update->changes[index] = MAX(change - entry->below_high, 0);
	entry->below_high = MAX(entry->below_high - change, 0);
}

static void growth_advance_all(struct update *update)
{
	const struct scan *scan = update->scan;
	size_t count = scan->cgroup_count + scan->process_count;
	float new_highs = 0, decay, halvings;

	for (size_t i = 0; i < count; i++) {
		bool is_cgroup = i < scan->cgroup_count;

		growth_advance(
			update, i,
			is_cgroup ? update->tracker->shares[i] :
				    growth_shares(update,
						  scan->processes[i - scan->cgroup_count].cgroup));
		new_highs += update->changes[i];
	}

	halvings = 2 * new_highs / (float)MAX(update->significant_bytes, 1);
	decay = exp2f(-halvings);
	for (size_t i = 0; i < count; i++) {
		const struct process_record *process =
			i < scan->cgroup_count ? NULL : &scan->processes[i - scan->cgroup_count];
		struct growth_entry *entry = &update->entries[i];

		/* A process that the brake holds has an idle time of 0, and must not fade. */
		if (!process || process->raw.idle_ns)
			entry->recent *= growth_decay(update->elapsed_ns, RECENT_HALF_LIFE_NS);
		entry->recent = entry->recent * decay + update->changes[i] / (1 + halvings / 2);
	}
}

/* How long the scan came after the latest growth of any process, up to a second. */
static uint64_t growth_delay_ns(const struct update *update)
{
	const struct scan *scan = update->scan;
	uint64_t delay_ns = SECOND_NS;

	for (size_t i = 0; i < scan->process_count; i++) {
		if (update->entries[scan->cgroup_count + i].recent >= (float)(256 * KIB))
			delay_ns = MIN(delay_ns, scan->processes[i].raw.idle_ns);
	}
	return delay_ns;
}

static void growth_write_process(const struct update *update, struct growth_entry *entry,
				 struct process_record *process, uint64_t delay_ns)
{
	uint64_t patience_ns = MAX(2 * process->raw.pause_ns, MIN_PATIENCE_NS);
	uint64_t growth_bytes = process->streak_bytes + (uint64_t)entry->pool_run;
	struct figures *figures = &process->figures;

	process->unmapped_bytes = (uint64_t)(entry->held[POOL_SHMEM] + entry->held[POOL_KERNEL]);
	figures->usage_bytes += process->unmapped_bytes;

	/* A streak ends soon after the growth, but the members of a swarm must still add up. */
	if (figures->usage_bytes < update->significant_bytes || process->raw.is_shared ||
	    process->raw.untracked)
		growth_bytes = MAX(growth_bytes, (uint64_t)entry->run);

	entry->retaken = MIN(entry->retaken, (float)growth_bytes);
	figures->growth_bytes =
		MIN(saturating_sub(growth_bytes, (uint64_t)entry->retaken), figures->usage_bytes);
	process->past_bytes = MIN((uint64_t)entry->run, figures->usage_bytes);
	figures->recent_bytes =
		(uint64_t)(entry->recent *
			   growth_decay(saturating_sub(process->raw.idle_ns, delay_ns),
					patience_ns));
}

static void growth_write_records(const struct update *update)
{
	struct growth_tracker *tracker = update->tracker;
	uint64_t delay_ns = growth_delay_ns(update);
	struct scan *scan = update->scan;

	memset(&tracker->by_key, 0, sizeof(tracker->by_key));
	for (size_t i = 0; i < scan->cgroup_count; i++) {
		scan->cgroups[i].figures.growth_bytes = (uint64_t)update->entries[i].run;
		scan->cgroups[i].figures.recent_bytes = (uint64_t)update->entries[i].recent;
		id_map_set(&tracker->by_key, scan_cgroup_key(&scan->cgroups[i]), i);
	}

	for (size_t i = 0; i < scan->process_count; i++) {
		struct process_record *process = &scan->processes[i];
		size_t index = scan->cgroup_count + i;

		growth_write_process(update, &update->entries[index], process, delay_ns);
		id_map_set(&tracker->by_key, scan_process_key(process), index);

		/* Without the memory controller, a cgroup uses what its processes use. */
		for (size_t at = process->cgroup; at && !scan->cgroups[at].raw.is_accounted;
		     at = scan->cgroups[at].parent)
			scan->cgroups[at].figures.usage_bytes += process->figures.usage_bytes;
	}
}

void growth_update(struct growth_tracker *tracker, struct scan *scan, uint64_t now_ns,
		   uint64_t significant_bytes)
{
	struct update update = { .tracker = tracker,
				 .scan = scan,
				 .entries = tracker->entries[!tracker->current],
				 .elapsed_ns = tracker->time_ns ? now_ns - tracker->time_ns : 0,
				 .significant_bytes = significant_bytes,
				 .is_first = !tracker->time_ns };

	for (size_t i = 0; i < scan->cgroup_count; i++)
		growth_read_cgroup(&update, i);
	for (size_t i = 0; i < scan->process_count; i++)
		growth_read_process(&update, scan->cgroup_count + i, &scan->processes[i]);

	growth_settle_exits(&update);
	growth_advance_all(&update);
	growth_write_records(&update);
	tracker->current = !tracker->current;
	tracker->count = scan->cgroup_count + scan->process_count;
	tracker->time_ns = MAX(now_ns, 1);
}
