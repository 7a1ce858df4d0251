#include "daemon/policy/usual.h"

#include "base/text.h"

/* A level is steady once the usage has stayed within this part of it for this long. */
#define LEVEL_DIVISOR 16
#define STEADY_NS (5 * SECOND_NS)

/* A smaller service gets no entry, since growth of that size is never a reason for a stop. */
#define MIN_BYTES (4 * MIB)

/* Longer than any wait between two scans, so that a running service keeps its entry. */
#define KEPT_NS (120 * SECOND_NS)

/* A new service takes the entry that has gone unused for longest. */
static struct usual_entry *usual_find(struct usual_sizes *sizes, uint64_t key, bool may_add,
				      uint64_t now_ns)
{
	struct usual_entry *oldest = sizes->entries;

	for (struct usual_entry *entry = oldest; entry < sizes->entries + USUAL_MAX_ENTRIES;
	     entry++) {
		if (entry->key == key)
			return entry;
		if (entry->seen_ns < oldest->seen_ns)
			oldest = entry;
	}
	if (!may_add || (oldest->key && now_ns - oldest->seen_ns < KEPT_NS))
		return NULL;

	*oldest = (struct usual_entry){ .key = key };
	return oldest;
}

void usual_follow(struct usual_sizes *sizes, struct cgroup_record *cgroup, const char *path,
		  uint64_t now_ns)
{
	uint64_t bytes = cgroup->figures.usage_bytes;
	struct usual_entry *entry =
		usual_find(sizes, text_hash(TEXT_HASH_START, path), bytes >= MIN_BYTES, now_ns);

	if (!entry)
		return;

	/* systemd makes a new cgroup at a restart. A reload that empties the service is one too. */
	if (entry->cgroup_id != cgroup->id || bytes < entry->steady_bytes / 4) {
		entry->usual_bytes = entry->steady_bytes ?: entry->usual_bytes;
		entry->steady_bytes = entry->level_bytes = 0;
	}
	if (MAX(bytes, entry->level_bytes) - MIN(bytes, entry->level_bytes) >
	    entry->level_bytes / LEVEL_DIVISOR) {
		entry->level_bytes = bytes;
		entry->level_ns = now_ns;
	} else if (now_ns - entry->level_ns >= STEADY_NS && bytes >= MIN_BYTES) {
		entry->steady_bytes = saturating_sub(bytes, cgroup->figures.leak_bytes);
	}
	entry->cgroup_id = cgroup->id;
	entry->seen_ns = now_ns;
	cgroup->usual_bytes = entry->usual_bytes;
}
