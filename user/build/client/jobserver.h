/*
 * Stands between an attempt and the jobserver of make or cargo. rustc and `gcc -flto` take tokens,
 * and a stop would lose those for the rest of the build. So the attempt gets a jobserver of its
 * own. The client fills that with borrowed tokens as they are taken, and returns them all at the
 * end.
 */
#pragma once

#include "base/util.h"

#define JOBSERVER_MAX_TOKENS 1024

struct jobserver {
	int real_fd;	  /* -1 without a jobserver */
	int own_fds[2];	  /* the attempt's pipe */
	int take_back_fd; /* that pipe again, non-blocking */
	int named_fds[2]; /* the descriptors that the environment names, or -1 for a fifo */
	char *named;	  /* how the environment names the real jobserver */
	size_t borrowed;
	char tokens[JOBSERVER_MAX_TOKENS];
	uint64_t due_ns;
};

void jobserver_init(struct jobserver *jobserver);

/* Finds the jobserver in the environment, if there is one. */
void jobserver_open(struct jobserver *jobserver);

/* The attempt calls this after the fork. */
void jobserver_redirect(const struct jobserver *jobserver, pid_t client);

/* Moves tokens, if that is due. Returns the milliseconds until the next call, or -1. */
int jobserver_serve(struct jobserver *jobserver);

void jobserver_close(struct jobserver *jobserver);
