/*
 * Each item's results from earlier runs. They are held in memory, so that queueing an item never
 * waits for the disk.
 */
#pragma once

#include "base/util.h"

/* Kept small, because there may be millions of items. */
struct history_entry {
	uint64_t key;
	uint32_t done; /* how many copies of the item have succeeded */
	uint32_t duration_ms;
	uint32_t peak_mib;
	bool output_is_gone;
	/*
	 * `key` is a hash of the item's text alone, so `done` does not say which copies those were.
	 */
	bool counts_copies;
};

struct history_list {
	struct history_entry *entries; /* sorted by key as a signed number, as SQLite sorts */
	size_t count;
};

struct history {
	struct history_list items;
	/* What was published for entries with counts_copies, by the hash of each path. */
	struct history_list outputs;
	uint64_t mean_ms;
};

/* Whether a published output no longer exists. */
typedef bool history_file_check(const char *path);

static inline int history_compare(const void *a, const void *b)
{
	int64_t first = (int64_t)((const struct history_entry *)a)->key;
	int64_t second = (int64_t)((const struct history_entry *)b)->key;

	return (first > second) - (first < second);
}

static inline struct history_entry *history_find(const struct history_list *list, uint64_t key)
{
	return list->count ? bsearch(&(struct history_entry){ .key = key }, list->entries,
				     list->count, sizeof(*list->entries), history_compare) :
			     NULL;
}
