/*
 * Resumes processes that BPF has suspended with SIGSTOP. su, sudo, script and others stop
 * themselves when their child stops, so those ancestors are resumed too. A process that somebody
 * else has suspended meanwhile, as with Ctrl-Z, stays suspended. Nothing here allocates.
 */
#pragma once

#include "brake/parking.h"
#include "host/process.h"

#define RESUME_MAX_PARENTS 64

/* A parent that may have seen its child stop, and so may still stop itself. */
struct resume_parent {
	struct process parent, child;
	pid_t root;
	uint64_t until_ns;
};

struct resumer {
	/* The caller sets these two, and zeroes the rest. */
	int proc_fd;
	struct parking *parking; /* finishes the calls that SIGSTOP has cut. It may be NULL */
	size_t count;
	struct resume_parent parents[RESUME_MAX_PARENTS];
};

/*
 * process needs only its pid and start_ticks. Ancestors are followed up to root, which is left
 * alone. Returns an error only if a later try may succeed, as after running out of descriptors.
 */
int resume_process(struct resumer *resumer, const struct process *process, pid_t root);

/* Resumes parents that have stopped themselves late. Call at each poll while count > 0. */
void resume_late_parents(struct resumer *resumer);
