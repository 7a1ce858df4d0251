/* Starts a thread that handles no signal. */
#pragma once

#include <pthread.h>
#include <signal.h>

static inline int thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
			       void *context)
{
	pthread_attr_t attributes;
	sigset_t all, before;
	int err;

	/* The thread inherits the mask. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pthread_attr_init(&attributes);
	err = pthread_attr_setstacksize(&attributes, stack_bytes);
	err = err ?: pthread_create(thread, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -err;
}
