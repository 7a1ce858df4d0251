/* One attempt of a step, from its turn until its last process has gone. */
#pragma once

#include "host/submit_socket.h"
#include "submit/held_output.h"

struct attempt {
	/* The caller fills these in. */
	int fd; /* the connection to the build */
	const char *program;
	char *const *argv;
	bool is_worker; /* of an LTO link */
	bool holds_output;

	struct held_output output;
	int status; /* the command's, as from wait() */
	int signal; /* one that has asked the client to end, or 0 */
};

/* Tells the build how the attempt goes. If the build has gone, kills the attempt and returns
 * -EPIPE. */
int attempt_run(struct attempt *attempt, const struct submit_message *turn);

/* Call it only after attempt_run(). */
void attempt_free(struct attempt *attempt);
