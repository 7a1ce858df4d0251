/* The items of a run: every combination of its sources, or the jobs of a manifest. */
#pragma once

#include <regex.h>

#include "base/strings.h"
#include "runner/input/lines.h"
#include "runner/input/shard.h"
#include "runner/policy/limits.h"

#define ITEMS_MAX_SOURCES 32

struct item {
	struct item *next;	 /* the next item of the same job */
	uint64_t number;	 /* its place in the input, from 1 */
	uint64_t key;		 /* identifies it in the journal */
	uint64_t expected_bytes; /* its peak in an earlier run */
	struct strings columns;	 /* for a manifest, only the job's name */
	struct strings argv;	 /* argv and limits are set only for a manifest */
	struct limits limits;
};

/*
 * A source held in memory. Only the first can be streamed, because the others are read repeatedly.
 */
struct source {
	struct strings values;
	char *current;
};

struct items {
	struct lines *lines; /* the first source, unless that is a list */
	struct source sources[ITEMS_MAX_SOURCES];
	size_t source_count;
	char delimiter;
	bool splits_columns;
	regex_t column_separator;

	const struct limit_rules *rules; /* set only for a manifest */
	struct request request;
	struct refusal refusal;
	bool swap_was_cut;

	struct shard shard;
	uint64_t other_shards_items; /* items of other shards, if the total is known */

	const char *spool_folder; /* if set, a pipe is first copied here to its end */
	uint64_t taken;
	uint64_t identity;
};

/* Set delimiter, request and spool_folder before calling these. They log their errors. */
int items_add_list(struct items *items, char *const *words, size_t count);
int items_add_file(struct items *items, const char *path);
int items_add_manifest(struct items *items, const char *path, const struct limit_rules *rules);
int items_split_columns(struct items *items, const char *pattern);

/* Skips the items of other shards. Call after adding the last source. Logs its errors. */
int items_choose_shard(struct items *items, struct shard shard);

/* The number of items, or UINT64_MAX if it is not known yet. */
uint64_t items_total(const struct items *items);

/*
 * Returns -EAGAIN if no item is ready, -ENODATA at the end, and -EINTR after skipping an item of
 * another shard. Other errors have been logged.
 */
int items_next(struct items *items, struct item **item);

void items_free(struct items *items);

/* Frees the item and the rest of its list. */
void item_free(void *item);
