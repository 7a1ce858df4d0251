/* The items of a run: every combination of its sources, or the jobs of a manifest. */
#pragma once

#include <sys/stat.h>

#include "batch/input/blocks.h"
#include "batch/input/columns.h"
#include "batch/input/dialect.h"
#include "batch/input/lines.h"
#include "batch/input/placeholder.h"
#include "engine/policy/limits.h"
#include "state/shard.h"

#define ITEMS_MAX_SOURCES 32

struct item {
	struct item *next; /* the next item of the same job */
	uint64_t number;   /* its place in the input, from 1 */
	uint64_t key;	   /* a hash of its text, which decides its shard */
	uint64_t
		identity; /* names it in the journal. The queue adds what else its job depends on */
	uint64_t expected_bytes; /* its peak in an earlier run */
	uint64_t line_bytes;	 /* what it adds to a command line */
	struct strings columns;	 /* for a manifest, only the job's name */
	struct block block;	 /* with --pipe */

	/* These are set only for a manifest. */
	struct strings argv;
	bool is_shell_text; /* so the last word of argv is the script */
	struct limits limits;
};

/*
 * A source held in memory. Only the first can be streamed, because the others are read repeatedly.
 */
struct source {
	struct strings values;
	char *current;
	bool is_linked;	       /* it moves in step with the source before it */
	const char *file_name; /* NULL for a list */
	struct strings names;  /* from --header */

	/* What rows.c asks of each row. */
	bool is_sheet;
	bool shifts_columns; /* another source's named columns follow, so no cell may be extra */
	size_t needed_cells, most_cells;
};

/* A regular file that items are read from. */
struct input_file {
	const char *name;
	dev_t device;
	ino_t inode;
};

struct items {
	/* The caller sets these before adding sources. */
	struct dialect dialect;
	struct lines_format format;
	struct column_format column_format;
	struct request request;
	const char *spool_folder; /* see struct lines_check */
	bool reads_ahead;
	bool holds_all; /* no source is streamed, which linked sources need */

	struct lines *lines; /* the first source, unless that is held in memory */
	struct blocks *blocks;
	struct source sources[ITEMS_MAX_SOURCES];
	struct input_file files[ITEMS_MAX_SOURCES];
	size_t source_count, file_count;
	bool has_header;
	bool checks_stream, has_warned_of_row; /* see rows.h */

	const struct limit_rules *rules; /* set only for a manifest */
	struct refusal refusal;
	bool swap_was_cut;

	struct shard shard;
	uint64_t other_shards_items; /* items of other shards, if the total is known */
	uint64_t taken;
	uint64_t identity;
};

/* Each adds a source, and logs its errors. path "-" is stdin. */
int items_add_list(struct items *items, char *const *words, size_t count);
int items_add_file(struct items *items, const char *path);
int items_add_manifest(struct items *items, const char *path, const struct limit_rules *rules);
int items_add_blocks(struct items *items, const char *path, struct blocks_format format);

/* Call the next four in this order, after adding the last source. They log their errors. */

/* --header: takes the first value of each source, and appends the names in it, if names is set. */
int items_take_header(struct items *items, struct strings *names);

/* Cuts linked sources to the shortest. With wraps, links all, and repeats the shorter ones. */
int items_align_sources(struct items *items, bool wraps);

/* Puts each source in a random order. holds_all must be set. */
int items_shuffle(struct items *items);

/* Skips the items of other shards. */
int items_choose_shard(struct items *items, struct shard shard);

/* The number of items, or UINT64_MAX if it is not known yet. */
uint64_t items_total(const struct items *items);

/* Returns the name of the list or manifest that is this file, or NULL. */
const char *items_find_file(const struct items *items, const struct stat *file);

/*
 * Shows every item to visit, if the total is known, and goes back to the first. Stops at an error.
 * Call it before items_start().
 */
int items_visit_all(struct items *items, int (*visit)(void *context, const struct item *item),
		    void *context);
void items_rewind(struct items *items);

/* Starts the thread that reads, if one is needed. Otherwise *worker is NULL. */
int items_start(struct items *items, const struct worker **worker);

/*
 * Returns -EAGAIN if no item is ready, -ENODATA at the end, and -EINTR after skipping an item of
 * another shard. Other errors have been logged.
 */
int items_next(struct items *items, struct item **item);

/* Without items_start(), call this after -EAGAIN. It blocks until more input has been read. */
void items_wait(struct items *items);

/* Frees a list of items that were just taken and will not be run. */
void items_discard(struct items *items, struct item *list);

void items_free(struct items *items);

/* Frees the item and the rest of its list. */
void item_free(void *item);
