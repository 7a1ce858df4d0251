/* A thread that runs, in order, work that would block the event loop. */
#pragma once

#include "base/util.h"

struct worker;

/* Embed this as the first member of the struct that is posted. */
struct work {
	struct work *next;
	void (*run)(struct work *work); /* runs on the worker's thread, and frees the work */
};

int worker_start(struct worker **worker);

/* Never waits for the worker. Any thread may call it. */
void worker_post(struct worker *worker, struct work *work);

/* The number of work items that are posted and not finished. */
size_t worker_backlog(struct worker *worker);

/* An eventfd that becomes readable whenever the worker runs out of work. */
int worker_idle_fd(const struct worker *worker);

/* Waits until all work is done, and frees the worker. */
void worker_finish(struct worker *worker);
