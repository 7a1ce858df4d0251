/*
 * Makes the calling thread the tracer of every thread of a process, which parking may be holding,
 * so that it can have the process make system calls. These functions block.
 */
#pragma once

#include "brake/parked_threads.h"
#include "host/process.h"

struct takeover {
	/*
	 * The caller sets these, and zeroes the rest. process needs only its pid and start_ticks.
	 */
	struct parking *parking;
	int proc_fd;
	struct process process;

	bool was_disturbed; /* as with PARKING_DISTURBED */
	pid_t *parked;	    /* the threads that parking held at the start */
	size_t parked_count;
	struct parking_config config;
	struct parked_threads *held;
};

/*
 * Returns with every thread stopped, or with -EPERM if one has a tracer outside highwater, or with
 * another error if they could not all be stopped.
 */
int takeover_begin(struct takeover *takeover);

/* Lets the threads go, and has those that were parked parked again. Call it after a failure too. */
void takeover_give_back(struct takeover *takeover, uint32_t group);

/* Without takeover_give_back(), the process stays stopped until the calling thread ends. */
void takeover_free(struct takeover *takeover);

bool takeover_has_ended(const struct takeover *takeover);
