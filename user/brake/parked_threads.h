/* The threads that have been seized. Only the parking thread may call these functions. */
#pragma once

#include "brake/call_finisher.h"
#include "brake/parking.h"
#include "brake/seize.h"

/* Any more are refused. */
#define PARKED_THREADS_MAX 8192

struct parked_thread {
	struct parking_target target;
	bool has_stopped; /* a long system call delays this, and only then can it be detached */
	bool is_released;
	bool has_grown; /* it is not parked merely for being a sibling */
	struct call_finisher finisher;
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

/* Seizes every thread of a process, also one that sleeps or is suspended. Reports none of that. */
void parked_threads_add_process(struct parked_threads *threads, pid_t pid, uint32_t group);

/* Releases the threads of a process, or with pid 0 those of a group. */
void parked_threads_release(struct parked_threads *threads, pid_t pid, uint32_t group);

/* See parking_read_registers(). Returns such a thread that has yet to stop, or 0. */
pid_t parked_threads_read_registers(const struct parked_threads *threads,
				    const struct parking_target *target,
				    struct parked_registers *result);

/* Handles each tracee that has stopped or died. Call it after SIGCHLD. */
void parked_threads_collect(struct parked_threads *threads);

/* Call before the tracer ends. Releases all, and gives their calls a moment to finish. */
void parked_threads_end(struct parked_threads *threads);

/* Reports each of the process's parked threads again, in its new group. */
void parked_threads_regroup(struct parked_threads *threads, pid_t pid, uint32_t group);
