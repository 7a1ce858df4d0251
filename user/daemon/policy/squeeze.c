#include "daemon/policy/squeeze.h"

#include <math.h>

#define HALF_LIFE_S 10
#define LASTING_S 5
#define WARNING_INTERVAL_NS (3600 * SECOND_NS)

/* A cgroup at its own limit loses its cache to nobody else. */
static bool squeeze_is_limited(const struct scan *scan, size_t cgroup)
{
	while (cgroup && !scan->cgroups[cgroup].is_at_limit)
		cgroup = scan->cgroups[cgroup].parent;
	return cgroup && !scan->cgroups[cgroup].is_boundary;
}

/* Returns NULL if every entry is in use by a cgroup that is reading more. */
static struct squeeze_entry *squeeze_find_entry(struct squeeze_watch *watch,
						const struct cgroup_record *cgroup)
{
	struct squeeze_entry *calmest = watch->entries;

	for (struct squeeze_entry *entry = calmest; entry < watch->entries + SQUEEZE_MAX_WATCHED;
	     entry++) {
		if (entry->id == cgroup->id)
			return entry;
		if (entry->recent_bytes < calmest->recent_bytes)
			calmest = entry;
	}
	if (calmest->recent_bytes >= 1)
		return NULL;

	/* The head start keeps the entry for a scan or two, in which the counter may move. */
	*calmest = (struct squeeze_entry){ cgroup->id, cgroup->raw.refault_bytes, 1.5F, 0 };
	return calmest;
}

/* A swarm's growth shows only as its cgroup's leak. */
static void squeeze_find_grower(const struct scan *scan, struct squeeze *found)
{
	for (size_t i = 0; i < scan->process_count; i++) {
		const struct process_record *process = &scan->processes[i];
		const struct cgroup_record *cgroup = &scan->cgroups[process->cgroup];
		uint64_t bytes = MAX(MAX(process->figures.past_bytes, process->figures.leak_bytes),
				     cgroup->figures.leak_bytes);

		if (cgroup != found->squeezed && bytes > found->growth_bytes) {
			found->grower = process;
			found->growth_bytes = bytes;
		}
	}
}

bool squeeze_find(struct squeeze_watch *watch, const struct scan *scan, uint64_t now_ns,
		  uint64_t significant_bytes, struct squeeze *found)
{
	float elapsed_s = (float)(now_ns - watch->time_ns) / (float)SECOND_NS;

	*found = (struct squeeze){ 0 };
	watch->time_ns = now_ns;
	for (size_t i = 0; i < SQUEEZE_MAX_WATCHED; i++)
		watch->entries[i].recent_bytes *= exp2f(-elapsed_s / HALF_LIFE_S);

	for (size_t i = 1; i < scan->cgroup_count; i++) {
		const struct cgroup_record *cgroup = &scan->cgroups[i];
		bool is_leaf = i + 1 == scan->cgroup_count || scan->cgroups[i + 1].parent != i;
		struct squeeze_entry *entry =
			is_leaf && cgroup->raw.refault_bytes >= significant_bytes ?
				squeeze_find_entry(watch, cgroup) :
				NULL;

		if (!entry)
			continue;

		entry->recent_bytes +=
			(float)saturating_sub(cgroup->raw.refault_bytes, entry->refault_bytes);
		entry->refault_bytes = cgroup->raw.refault_bytes;
		entry->short_s = entry->recent_bytes > (float)MAX(cgroup->raw.cache_bytes,
								  significant_bytes) ?
					 entry->short_s + elapsed_s :
					 0;
		if (entry->short_s >= LASTING_S && !squeeze_is_limited(scan, i))
			found->squeezed = cgroup;
	}

	if (found->squeezed)
		squeeze_find_grower(scan, found);
	if (found->growth_bytes < significant_bytes)
		return false;

	found->is_new = !watch->warned_ns || now_ns - watch->warned_ns >= WARNING_INTERVAL_NS;
	if (found->is_new)
		watch->warned_ns = now_ns;
	return true;
}
