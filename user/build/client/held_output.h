/*
 * Holds an attempt's stdout and stderr back until its result stands. Where the caller has a
 * terminal, the attempt gets one too, so that a compiler keeps its colours. If both go to one
 * place, they share a stream and keep their order.
 */
#pragma once

#include <poll.h>

#include "base/util.h"

#define HELD_STREAMS 2

struct held_stream {
	int read_fd, write_fd; /* each may be -1 */
	int spool_fd;	       /* -1 until there is output */
	uint64_t bytes;
};

struct held_output {
	struct held_stream streams[HELD_STREAMS]; /* for stdout and stderr */
	bool is_merged;
	int err; /* the first failure to spool */
};

void held_output_init(struct held_output *output);
int held_output_open(struct held_output *output);

/* After the fork, the attempt calls the first and the client the second. */
void held_output_redirect(const struct held_output *output);
void held_output_close_write_ends(struct held_output *output);

/* Fill in HELD_STREAMS entries for poll(). Collecting never waits, and takes a limited amount. */
void held_output_prepare_poll(const struct held_output *output, struct pollfd *fds);
void held_output_collect(struct held_output *output);

/* Collects all that has been written. Returns the file that has stderr, which it keeps, or -1. */
int held_output_drain(struct held_output *output);

/* How much the attempt has printed, with what is not collected yet. */
uint64_t held_output_bytes(const struct held_output *output);

/* Call once the attempt has ended. Writes all that it has printed, and logs any error. */
int held_output_deliver(struct held_output *output);
void held_output_close(struct held_output *output);
