/*
 * Copies between an attempt's standard streams and their files. The attempt gets pipes, and not the
 * files themselves: opening /dev/stderr again would empty a file, and programs such as wc change
 * their output when stdin is one.
 */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/util.h"

/* Indexed by the standard descriptor's number. */
#define RELAY_STREAMS 3

struct relay_stream {
	int file_fd, pipe_fd; /* each may be -1 */
	int attempt_fd;	      /* the other end of the pipe, or -1 */
	off_t offset;	      /* how much of the file has been read or written */
	int err;	      /* the first failure. Output after it is dropped */
};

struct relay {
	struct relay_stream streams[RELAY_STREAMS];
	const char
		*spool; /* borrowed: the stem of the files that have yet to be created. Or NULL */
};

void relay_init(struct relay *relay);

/* Makes a pipe, and takes ownership of file_fd. With -1, the output goes to the spool. */
int relay_add(struct relay *relay, int standard_fd, int file_fd);

/* Call once the attempt has its ends of the pipes. */
void relay_hand_over(struct relay *relay);

/* The first output does this too. Creating two files is a tenth of the cost of a short job. */
int relay_create_spool(struct relay *relay);

/* Writes text as if the attempt had printed it. */
void relay_print(struct relay *relay, int standard_fd, const char *text);

/* Fill in RELAY_STREAMS entries for poll(), and then copy what it has found ready. */
void relay_prepare_poll(const struct relay *relay, struct pollfd *fds);
void relay_copy(struct relay *relay, const struct pollfd *fds);

/* How much has been written to stdout and stderr, with what is still in their pipes. */
uint64_t relay_output_bytes(const struct relay *relay);

/* Call once the attempt has ended. Copies what is left in the pipes. */
void relay_drain(struct relay *relay);
void relay_close(struct relay *relay);
