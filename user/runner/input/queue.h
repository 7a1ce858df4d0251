/*
 * Turns items into jobs. It skips finished items, puts the longest first, and forms the chunks of
 * -n.
 */
#pragma once

#include "journal/history.h"
#include "runner/input/job.h"
#include "runner/policy/order.h"

struct queue {
	/* The caller fills these in. */
	const struct job_spec *job_spec;
	struct items *items;
	struct history history;
	bool resume;
	bool longest_first;

	struct order order;
	struct item *gathered, **tail; /* items collected for the next jobs */
	uint64_t gathered_count;
	uint64_t position; /* how many items have gone into jobs */
	uint64_t skipped;
	int end; /* 0, -ENODATA at the end of the input, or a logged error */
};

/*
 * Makes a job of up to `most` items. Returns -EAGAIN if no item is ready, -EINTR if the caller
 * should call again without waiting, and queue->end after the last job.
 */
int queue_next(struct queue *queue, uint64_t most, struct batch_job **job);

void queue_free(struct queue *queue);
