/* The threads that have been seized. Only the parking thread may call these functions. */
#pragma once

#include "host/parking.h"
#include "host/seize.h"

/* Any more are refused. */
#define PARKED_THREADS_MAX 8192

struct parked_thread {
	struct parking_target target;
	bool has_stopped; /* a long system call delays this, and only then can it be detached */
	bool is_released;
};

struct parked_threads {
	const struct parking_config *config;
	const char *obstacle; /* from seize_find_obstacle() */
	timer_t timer;	      /* from seize_create_timer() */
	bool has_reported;    /* since the caller last cleared this */
	size_t count;
	struct parked_thread all[PARKED_THREADS_MAX];
};

void parked_threads_add(struct parked_threads *threads, const struct parking_target *target);

/* Releases the threads of a process, or with pid 0 those of a group. */
void parked_threads_release(struct parked_threads *threads, pid_t pid, uint32_t group);

/* Handles each tracee that has stopped or died. Call it after SIGCHLD. */
void parked_threads_collect(struct parked_threads *threads);
