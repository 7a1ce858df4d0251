/* One attempt of a step, from its turn until its last process has gone. */
#pragma once

#include "build/client/held_output.h"
#include "build/client/step_command.h"
#include "build/client/step_outputs.h"
#include "build/submit_socket.h"

struct attempt {
	/* The caller fills these in. */
	int fd; /* the connection to the build */
	const char *program;
	char *const *argv;
	bool is_worker; /* of an LTO link */
	const struct step_command *command;
	bool needs_look;		  /* as in struct observation */
	struct earlier_attempts *earlier; /* which attempt_run() updates */

	struct held_output output;
	struct given_files output_files;
	bool is_irreversible;
	int status; /* the command's, as from wait() */
	int signal; /* one that has asked the client to end, or 0 */
};

/* Closes the turn's descriptors. If the build has gone, kills the attempt and returns -EPIPE. */
int attempt_run(struct attempt *attempt, const struct submit_message *turn);

/* For an attempt whose result does not stand. Removes or backdates what it has written. */
void attempt_undo(const struct attempt *attempt);

/* Call it only after attempt_run(). */
void attempt_free(struct attempt *attempt);
