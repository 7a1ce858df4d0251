/*
 * --pipe: cuts a stream into blocks of whole records. A worker thread writes each block to a file,
 * which is kept until the block's job has ended. A block is read only when a job is wanted, so the
 * disk holds a few more blocks than there are jobs, and no block is held in memory.
 */
#pragma once

#include "base/worker.h"

struct blocks;

struct blocks_format {
	uint64_t block_bytes;	 /* a block ends with the last record that fits */
	uint64_t records;	 /* -N: if not 0, a block has this many records instead */
	uint64_t lines;		 /* -L: this many separators make one record. At least 1 */
	uint64_t header_lines;	 /* these start every block */
	const char *end, *start; /* a record ends where `end` is followed by `start` */
	/* With records: a separator at the very start of a block is not counted. */
	bool skips_first_separator;
	bool needs_keys;
};

struct block {
	char *path; /* the receiver frees it, and removes the file */
	uint64_t bytes;
	uint64_t key; /* a hash of the contents, with needs_keys */
};

/* Takes ownership of fd. Logs its errors. */
int blocks_open(int fd, const char *name, struct blocks_format format, struct blocks **blocks);

/* Call this first. The caller keeps folder. */
void blocks_set_folder(struct blocks *blocks, const char *folder);

/* These four work as their namesakes in lines.h. */
int blocks_start(struct blocks *blocks, const struct worker **worker);
int blocks_next(struct blocks *blocks, struct block *block);
void blocks_wait(struct blocks *blocks);
void blocks_close(struct blocks *blocks);

/* Has the worker remove a block's file. Call it only directly after blocks_next() has given one. */
void blocks_discard(struct blocks *blocks, const char *path);
