/* `highwater exec` as a client of the runner: one command, with the caller's files and terminal. */
#pragma once

#include <termios.h>

#include "engine/runner.h"

struct exec {
	/* The caller fills these in. */
	char *const *argv;
	struct limits limits;

	int terminal_fd; /* -1 without a terminal */
	struct termios modes;
	bool submitted;
	struct action finish;
};

/* Saves the terminal's modes, to restore them if the command is killed before it can do so. */
struct runner_client exec_client(struct exec *exec);

/* For `build`, which runs its build tool through this client but submits it itself. */
int exec_submit(struct exec *exec, struct runner *runner, const struct observation *submit);

/* After Ctrl-C, a shell ends its script only if its child was killed by SIGINT. Otherwise 0. */
int exec_ending_signal(const struct exec *exec);

/* The command's status as a shell would give it, or 137 after a stop for memory. */
int exec_exit_status(const struct exec *exec);
