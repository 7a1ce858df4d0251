/*
 * Runs usage_walk() or tmpfs_files_list_mapped() on worker threads. A walk can take seconds, or
 * wait for ever for a job's mmap lock, and the event loop must go on meanwhile.
 */
#pragma once

#include <stdatomic.h>
#include <systemd/sd-event.h>

#include "base/worker.h"
#include "host/tmpfs.h"
#include "host/usage.h"

struct walkers;

struct walk {
	struct work work;
	struct walkers *walkers;
	atomic_int references;
	atomic_bool finished;

	/* The caller fills these in. */
	int proc_fd;
	pid_t root;
	bool lists_mapped; /* it fills `mapped` instead of `usage` */
	struct tmpfs_files mapped;
	struct usage_walk_options options;
	bool is_exact; /* it was started for an exact measurement */
	int64_t before_bytes;
	uint64_t host_lazy_bytes, deadline_ns;

	/* Valid once finished is set. */
	int err;
	struct usage usage;
	uint64_t cpu_ns, finished_ns;
};

/*
 * on_finished runs on the loop after any walk has finished. Threads start when they are first
 * needed.
 */
int walkers_open(sd_event *loop, void (*on_finished)(void *context), void *context,
		 struct walkers **walkers);

/* Does not wait for a walk that is stuck. walkers may be NULL. */
void walkers_close(struct walkers *walkers);

/* Starts a copy of request. Returns NULL if there is no memory or no thread. */
struct walk *walk_start(struct walkers *walkers, const struct walk *request);

/* The walk may still be under way, or NULL. */
void walk_release(struct walk *walk);
