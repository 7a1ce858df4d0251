/* A child process for the brake to act on, and ways to wait for what it does. */
#pragma once

#include <stdatomic.h>

#include "host/process.h"
#include "test.h"

/* Memory that the test and all its descendants share. */
struct subject_memory {
	atomic_long steps; /* subject_spin() counts here */
	atomic_int thread; /* whichever thread the subject wants the test to know */
	atomic_int go, signals;
};

extern struct subject_memory *subject;
extern int subject_proc_fd;

/* For cmocka. The teardown kills the subject and its descendants. */
int subject_setup(void **state);
int subject_teardown(void **state);

/* Forks a child that exits with the result of body. */
pid_t subject_start(int (*body)(void));

/* Returns the child's status, as from wait(). */
int subject_finish(void);

/* For a subject that is to act as an ordinary user, also when the tests run as root. */
void subject_drop_privilege(void);

/* Runs until subject->go is set. */
int subject_spin(void);

/* The state letter from /proc, or X if the thread has gone. */
char subject_state(pid_t thread);

/* Fails the test after a minute. */
#define await(condition)                                         \
	for (int tries = 0; !(condition); tries++, usleep(1000)) \
	assert_true(tries < 60000)
