/* A thread that does, in order, what would block the event loop. */
#pragma once

#include "base/util.h"

struct worker;

/* The first member of whatever is posted. */
struct work {
	struct work *next;
	void (*run)(struct work *work); /* on the worker's thread; it owns the work */
};

int worker_start(struct worker **worker);

/* Never waits for the worker. Any thread may call it. */
void worker_post(struct worker *worker, struct work *work);

/* How much has been posted and not finished. */
size_t worker_backlog(struct worker *worker);

/* An eventfd that becomes readable whenever the worker runs out of work. */
int worker_idle_fd(const struct worker *worker);

/* Waits until all work is done, and frees the worker. */
void worker_finish(struct worker *worker);
