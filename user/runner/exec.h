/* `highwater exec` as a client of the runner: one command, with the caller's files and terminal. */
#pragma once

#include <termios.h>

#include "runner/runner.h"

struct single {
	/* The caller fills these in. */
	char *const *argv;
	struct limits limits;

	int terminal_fd; /* -1 without a terminal */
	struct termios modes;
	bool submitted;
	struct action finish;
};

/* Notes the terminal's modes, to put them back if the command is killed before it can. */
struct runner_client single_client(struct single *single);

/* The command's status as a shell would give it, or 137 after a stop for memory. */
int single_exit_status(const struct single *single);
