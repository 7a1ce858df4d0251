/* Turns items into jobs: leaves out what is done, puts the longest first, and gathers batches. */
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
	struct item *gathered, **tail; /* for the next jobs */
	uint64_t gathered_count;
	uint64_t position; /* how many items have gone into jobs */
	uint64_t skipped;
	int end; /* how the input has ended: -ENODATA, or an error that has been logged */
};

/*
 * A job of up to this many items. -EAGAIN if there is none yet, and -EINTR to be called again
 * soon. After the last job, how the input ended.
 */
int queue_next(struct queue *queue, uint64_t most, struct batch_job **job);

void queue_free(struct queue *queue);
