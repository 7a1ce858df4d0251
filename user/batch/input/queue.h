/*
 * Turns items into jobs. It skips finished items, puts the longest first, and forms the chunks of
 * -n.
 */
#pragma once

#include "batch/input/resume.h"
#include "engine/policy/order.h"

struct queue {
	/* The caller fills these in. */
	const struct job_spec *job_spec;
	struct items *items;
	struct resume resume;
	bool longest_first;

	struct order order;
	struct item *gathered, **tail; /* items collected for the next jobs */
	uint64_t gathered_count, gathered_bytes;
	uint64_t spread_items; /* the size of the last chunks, once the input has ended */
	uint64_t job_count;    /* including those that were skipped */
	uint64_t position;     /* how many items have gone into jobs */
	uint64_t skipped;
	int end; /* 0, -ENODATA at the end of the input, or a logged error */
};

/* A chunk must fit in one argument for sh -c, which Linux limits to 128 KiB. */
#define QUEUE_LINE_BYTES 100000
#define QUEUE_BYTES_PER_COLUMN 32 /* allows for its variable, or for a pointer in argv */

/*
 * Makes a job of up to `most` items. Returns -EAGAIN if no item is ready, -EINTR if the caller
 * should call again without waiting, and queue->end after the last job.
 */
int queue_next(struct queue *queue, uint64_t most, struct batch_job **job);

/*
 * Makes every job at once and shows it to visit, which must not keep it. This blocks. If the
 * number of items is known, the queue then starts again from the first.
 */
int queue_visit_all(struct queue *queue, int (*visit)(void *context, const struct batch_job *job),
		    void *context);

void queue_free(struct queue *queue);
