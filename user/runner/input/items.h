/* The items of a run: every combination of its sources, or the jobs of a manifest. */
#pragma once

#include <regex.h>

#include "base/strings.h"
#include "runner/input/lines.h"
#include "runner/input/shard.h"
#include "runner/policy/limits.h"

#define ITEMS_MAX_SOURCES 32

struct item {
	struct item *next;	 /* in a job */
	uint64_t number;	 /* in the input, from 1 */
	uint64_t key;		 /* what the journal knows it by */
	uint64_t expected_bytes; /* from history */
	struct strings columns;	 /* from a manifest, just the name */
	struct strings argv;	 /* only from a manifest, like limits */
	struct limits limits;
};

/* Only the first source streams. The others are gone through again for each of its items. */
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

	const struct limit_rules *rules; /* if this is a manifest */
	struct request request;
	struct refusal refusal;
	bool swap_was_cut;

	struct shard shard;
	uint64_t foreign; /* how many items other shards have, if the total is known */

	const char *spool_folder; /* if even a pipe is to be read to its end first */
	uint64_t taken;
	uint64_t identity;
};

/* These log. Set delimiter, request and spool_folder first. */
int items_add_list(struct items *items, char *const *words, size_t count);
int items_add_file(struct items *items, const char *path);
int items_add_manifest(struct items *items, const char *path, const struct limit_rules *rules);
int items_split_columns(struct items *items, const char *pattern);

/* After the last source: leaves out the items of other shards. Logs. */
int items_choose_shard(struct items *items, struct shard shard);

/* How many there are in all, or UINT64_MAX if that cannot be known yet. */
uint64_t items_total(const struct items *items);

/*
 * -EAGAIN and -ENODATA as from lines_next(), and -EINTR for an item of another shard. Other errors
 * have been logged.
 */
int items_next(struct items *items, struct item **item);

void items_free(struct items *items);

/* Frees those after it too. */
void item_free(void *item);
