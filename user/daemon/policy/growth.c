#include "daemon/policy/growth.h"

#include <math.h>
#include <string.h>

/* Half-lives. recent_bytes also halves whenever the host grows by half the significant amount. */
#define RECENT_HALF_LIFE_S 1
#define HIGH_HALF_LIFE_S 60
#define PAST_HALF_LIFE_S 120

/*
 * Growth has ended after this long without a new high, or after twice the node's usual gap. A small
 * process gets longer, so that the members of a swarm still count when the last one starts.
 */
#define PATIENCE_S 1
#define SMALL_PATIENCE_S 30
#define MIN_HIGH_BYTES (64 * KIB)

/* A growing process takes its next step within twice its usual pause, or within this time. */
#define MIN_PAUSE_NS (50 * MS_NS)
#define STEP_BYTES (256 * KIB)

/* BPF counts allocations in batches, so a process may have made more than its count says. */
#define CREDIT_FACTOR 2

struct update {
	struct growth_tracker *tracker;
	struct scan *scan;
	struct growth_entry *before, *entries; /* the cgroups', then the processes' */
	float elapsed_s, significant_bytes;
	/* Of each node's size. growth_follow_all() replaces it by the rise of the node's high. */
	float change_bytes[GROWTH_MAX_ENTRIES];
};

static float growth_fade(float amount, float half_life)
{
	return exp2f(-amount / half_life);
}

/* Stores a counter, and returns how it has changed. In the first scan nothing has. */
static float growth_count(const struct update *update, uint64_t *counter, uint64_t now)
{
	float change = (float)(int64_t)(now - *counter);

	*counter = now;
	return update->tracker->time_ns ? change : 0;
}

/* Starts a node's entry from that of the last scan. Returns false if it had none. */
static bool growth_carry_over(struct update *update, size_t index, uint64_t key)
{
	size_t before = id_map_get(&update->tracker->by_key, key);
	struct growth_entry *entry = &update->entries[index];

	*entry = (struct growth_entry){ 0 };
	if (before != ID_MAP_NONE) {
		*entry = update->before[before];
		update->before[before].next = (uint16_t)index;
	}
	entry->parent = entry->cgroup = entry->next = ID_MAP_NONE;
	return before != ID_MAP_NONE;
}

/* The share of the closest cgroup, from this one upwards, that has figures of its own. */
static struct growth_share *growth_share(const struct update *update, size_t cgroup)
{
	while (cgroup && !update->scan->cgroups[cgroup].raw.is_accounted)
		cgroup = update->scan->cgroups[cgroup].parent;
	return &update->tracker->shares[cgroup];
}

/*
 * Takes a child's change out of its parent's, and returns it. A new cgroup may be charged for files
 * that existed before, so its change is limited to the parent's rise.
 */
static float growth_split(float change, float *parents_change, bool is_known)
{
	change = is_known ? change : MIN(change, MAX(*parents_change, 0));
	*parents_change -= change;
	return change;
}

static void growth_read_cgroup(struct update *update, size_t index)
{
	const struct cgroup_record *cgroup = &update->scan->cgroups[index];
	struct growth_share *share = &update->tracker->shares[index], above = { 0 };
	struct growth_share *parent = index ? growth_share(update, cgroup->parent) : &above;
	bool is_known = growth_carry_over(update, index, scan_cgroup_key(cgroup));
	struct growth_entry *entry = &update->entries[index];

	*share = (struct growth_share){ 0 };
	if (!cgroup->raw.is_accounted)
		return;

	share->charge_change_bytes =
		growth_split(growth_count(update, &entry->own_bytes, cgroup->figures.usage_bytes),
			     &parent->charge_change_bytes, is_known);
	for (int pool = 0; pool < POOLS; pool++) {
		share->change_bytes[pool] =
			growth_split(growth_count(update, &entry->pool_bytes[pool],
						  cgroup->raw.pool_bytes[pool]),
				     &parent->change_bytes[pool], is_known);
		share->held_bytes[pool] = entry->held_bytes[pool];
	}
}

/* Books a fall of the pools to an ending process first. Otherwise it would hide others' growth. */
static void growth_take_fall(struct growth_share *share, struct growth_entry *entry)
{
	for (int pool = 0; pool < POOLS; pool++) {
		float freed = MIN(entry->held_bytes[pool], MAX(-share->change_bytes[pool], 0));

		share->change_bytes[pool] += freed;
		entry->held_bytes[pool] -= freed;
	}
}

static void growth_read_process(struct update *update, size_t index,
				const struct process_record *process)
{
	const struct scan *scan = update->scan;
	struct growth_share *share = growth_share(update, process->cgroup);
	bool is_known = growth_carry_over(update, index, scan_process_key(process));
	struct growth_entry *entry = &update->entries[index];
	float change = growth_count(update, &entry->own_bytes, process->raw.own_bytes);
	size_t parent = scan_find_process(scan, process->parent_pid);

	/* A process that has only moved between records has not grown. */
	update->change_bytes[index] = is_known && !process->raw.is_shared ?
					      change :
					      MIN(change, (float)process->raw.fresh_bytes);
	entry->is_ending = process->ending;
	entry->cgroup = (uint16_t)process->cgroup;
	if (parent != ID_MAP_NONE && scan->processes[parent].cgroup == process->cgroup)
		entry->parent = (uint16_t)(scan->cgroup_count + parent);
	if (process->ending)
		growth_take_fall(share, entry);

	for (int pool = 0; pool < POOLS; pool++) {
		entry->credit_bytes[pool] *= growth_fade(update->elapsed_s, RECENT_HALF_LIFE_S);
		entry->credit_bytes[pool] += (float)process->raw.allocated_bytes[pool];
		share->credit_bytes[pool] += entry->credit_bytes[pool];
		share->held_bytes[pool] += entry->held_bytes[pool];
	}
}

/*
 * Books the tmpfs files that an ended process leaves as its parent's growth, so that a loop of
 * short commands is blamed. The parent also inherits recent_bytes, unless the child was a victim or
 * wrote a significant amount. Then the root takes them: if they vanished, an earlier grower would
 * have a larger share of the latest growth, and would be blamed.
 */
static void growth_settle_exit(struct update *update, struct growth_entry *ended)
{
	size_t cgroup = update->before[ended->cgroup].next;
	size_t parent =
		ended->parent == ID_MAP_NONE ? ID_MAP_NONE : update->before[ended->parent].next;
	struct growth_share *share = growth_share(update, cgroup == ID_MAP_NONE ? 0 : cgroup);
	bool is_small = !ended->is_ending && ended->shmem_growth_bytes < update->significant_bytes;
	struct growth_entry *heir;
	float left;

	growth_take_fall(share, ended);
	left = MIN(ended->held_bytes[POOL_SHMEM], ended->shmem_growth_bytes);
	update->entries[is_small && parent != ID_MAP_NONE ? parent : 0].recent_bytes +=
		MIN(ended->recent_bytes, left);
	if (parent == ID_MAP_NONE || !left)
		return;

	heir = &update->entries[parent];
	heir->held_bytes[POOL_SHMEM] += left;
	share->held_bytes[POOL_SHMEM] += left;
	heir->shmem_growth_bytes += left;
	heir->growth_bytes += left;
	heir->idle_s = 0;
}

/*
 * Returns a node's part of a pool's change. Processes share a rise by credit_bytes, and the cgroup
 * takes the rest. All nodes share a fall by held_bytes.
 */
static float growth_claim(const struct growth_share *share, struct growth_entry *entry, int pool)
{
	float change = share->change_bytes[pool];
	float claim = MIN(change, CREDIT_FACTOR * share->credit_bytes[pool]);

	if (change < 0)
		claim = entry->held_bytes[pool] * MAX(change / MAX(share->held_bytes[pool], 1), -1);
	else if (entry->cgroup == ID_MAP_NONE)
		claim = change - claim;
	else
		claim *= entry->credit_bytes[pool] / MAX(share->credit_bytes[pool], 1);

	entry->held_bytes[pool] += claim;
	entry->credit_bytes[pool] = MAX(entry->credit_bytes[pool] - MAX(claim, 0), 0);
	if (pool == POOL_SHMEM)
		entry->shmem_growth_bytes = MAX(entry->shmem_growth_bytes + claim, 0);
	return claim;
}

/* Follows one node's size. Returns by how much it has passed its high. */
static float growth_follow(const struct update *update, struct growth_entry *entry, float change,
			   bool is_small)
{
	float patience_s = MAX(is_small ? SMALL_PATIENCE_S : PATIENCE_S, 2 * entry->gap_s), high;

	/* Growth also ends when the memory is freed. Taking it again then counts for nothing. */
	if (entry->growth_bytes + entry->below_high_bytes > 0 &&
	    (entry->idle_s > patience_s || entry->streak_bytes < entry->below_high_bytes / 8)) {
		entry->growth_bytes = -entry->below_high_bytes;
		entry->streak_bytes = entry->shmem_growth_bytes = 0;
	}
	if (entry->growth_bytes + entry->below_high_bytes <= 0) {
		entry->below_high_bytes *= growth_fade(update->elapsed_s, HIGH_HALF_LIFE_S);
		entry->growth_bytes = -entry->below_high_bytes;
	}

	high = MAX(change - entry->below_high_bytes, 0);
	entry->growth_bytes += change;
	entry->below_high_bytes = MAX(entry->below_high_bytes - change, 0);
	entry->streak_bytes = MAX(entry->streak_bytes + change, 0);
	entry->past_bytes = MAX(
		entry->past_bytes * growth_fade(update->elapsed_s, PAST_HALF_LIFE_S) + change, 0);
	if (high >= MIN_HIGH_BYTES)
		entry->gap_s = MAX(MIN(entry->idle_s, SMALL_PATIENCE_S), entry->gap_s * 0.75F);
	entry->idle_s = high >= MIN_HIGH_BYTES ? 0 : entry->idle_s + update->elapsed_s;
	return high;
}

/* Processes come first, because a cgroup gets what they leave unexplained. */
static void growth_follow_all(struct update *update)
{
	const struct scan *scan = update->scan;
	size_t count = scan->cgroup_count + scan->process_count;
	float halvings = 0;

	for (size_t i = count; i--;) {
		struct growth_entry *entry = &update->entries[i];
		bool is_cgroup = i < scan->cgroup_count;
		struct growth_share *share = is_cgroup ? &update->tracker->shares[i] :
							 growth_share(update, entry->cgroup);
		float change = growth_claim(share, entry, POOL_SHMEM) +
			       growth_claim(share, entry, POOL_KERNEL);

		change = is_cgroup ? MIN(share->charge_change_bytes - share->explained_bytes,
					 MAX(share->charge_change_bytes, 0)) :
				     change + update->change_bytes[i];
		share->explained_bytes += change;
		update->change_bytes[i] = growth_follow(
			update, entry, change,
			!is_cgroup && (float)entry->own_bytes < update->significant_bytes);

		/* The root's change is a difference of large figures, and so mostly noise. */
		if (is_cgroup && scan->cgroups[i].is_boundary)
			update->change_bytes[i] = 0;
		halvings += 2 * update->change_bytes[i] / update->significant_bytes;
	}

	for (size_t i = 0; i < count; i++) {
		struct growth_entry *entry = &update->entries[i];

		/* A process that the brake holds has an idle time of 0, and must not fade. */
		if (i < scan->cgroup_count || scan->processes[i - scan->cgroup_count].raw.idle_ns)
			entry->recent_bytes *= growth_fade(update->elapsed_s, RECENT_HALF_LIFE_S);
		entry->recent_bytes = entry->recent_bytes * exp2f(-halvings) +
				      update->change_bytes[i] / (1 + halvings / 2);
	}
}

/* How long the scan came after the latest growth of any process, up to a second. */
static uint64_t growth_delay_ns(const struct update *update)
{
	const struct scan *scan = update->scan;
	uint64_t delay_ns = SECOND_NS;

	for (size_t i = 0; i < scan->process_count; i++) {
		if (update->entries[scan->cgroup_count + i].recent_bytes >= STEP_BYTES)
			delay_ns = MIN(delay_ns, scan->processes[i].raw.idle_ns);
	}
	return delay_ns;
}

static void growth_write_figures(const struct growth_entry *entry, struct figures *figures)
{
	figures->growth_bytes = (uint64_t)MAX(entry->growth_bytes, 0);
	figures->past_bytes = (uint64_t)entry->past_bytes;
	figures->recent_bytes = (uint64_t)entry->recent_bytes;
}

/*
 * One scan can cover the end of one process's growth and the start of another's. So the figures of
 * growth that is going on fade with the time since BPF last saw the process grow.
 */
static void growth_write_process(const struct growth_entry *entry, struct process_record *process,
				 uint64_t delay_ns)
{
	uint64_t pause_ns = MAX(2 * process->raw.pause_ns, MIN_PAUSE_NS);
	float going_on =
		growth_fade((float)saturating_sub(process->raw.idle_ns, delay_ns), (float)pause_ns);
	struct figures *figures = &process->figures;

	growth_write_figures(entry, figures);
	if (entry->recent_bytes >= STEP_BYTES)
		figures->recent_bytes = (uint64_t)(entry->recent_bytes * going_on);
	figures->streak_bytes = (uint64_t)(entry->streak_bytes * going_on);

	process->shmem_bytes = (uint64_t)entry->held_bytes[POOL_SHMEM];
	process->kernel_bytes = (uint64_t)entry->held_bytes[POOL_KERNEL];
	process->bounded_bytes =
		MIN((uint64_t)entry->shmem_growth_bytes, process->raw.segment_bytes);
	figures->frees_bytes = figures->usage_bytes + process->kernel_bytes;
	figures->usage_bytes = figures->frees_bytes + process->shmem_bytes;
}

static void growth_write_records(const struct update *update)
{
	struct growth_tracker *tracker = update->tracker;
	uint64_t delay_ns = growth_delay_ns(update);
	struct scan *scan = update->scan;

	memset(&tracker->by_key, 0, sizeof(tracker->by_key));
	for (size_t i = 0; i < scan->cgroup_count; i++) {
		growth_write_figures(&update->entries[i], &scan->cgroups[i].figures);
		id_map_set(&tracker->by_key, scan_cgroup_key(&scan->cgroups[i]), i);
	}

	for (size_t i = 0; i < scan->process_count; i++) {
		struct process_record *process = &scan->processes[i];
		size_t index = scan->cgroup_count + i;

		growth_write_process(&update->entries[index], process, delay_ns);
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
				 .before = tracker->entries[tracker->current],
				 .entries = tracker->entries[!tracker->current],
				 .significant_bytes = (float)MAX(significant_bytes, 1) };

	if (tracker->time_ns)
		update.elapsed_s = (float)(now_ns - tracker->time_ns) / (float)SECOND_NS;
	for (size_t i = 0; i < scan->cgroup_count; i++)
		growth_read_cgroup(&update, i);
	for (size_t i = 0; i < scan->process_count; i++)
		growth_read_process(&update, scan->cgroup_count + i, &scan->processes[i]);
	for (size_t i = 0; i < tracker->count; i++) {
		if (update.before[i].cgroup != ID_MAP_NONE && update.before[i].next == ID_MAP_NONE)
			growth_settle_exit(&update, &update.before[i]);
	}

	growth_follow_all(&update);
	growth_write_records(&update);
	tracker->current = !tracker->current;
	tracker->count = scan->cgroup_count + scan->process_count;
	tracker->time_ns = MAX(now_ns, 1);
}
