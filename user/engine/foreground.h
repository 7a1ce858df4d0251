/* A command that runs with the caller's files and terminal, and whose status is highwater's. */
#pragma once

#include <termios.h>

#include "engine/runner.h"

struct foreground {
	/* The caller fills these in. */
	char *const *argv;
	struct limits limits;

	int terminal_fd; /* -1 without a terminal */
	struct termios modes;
	struct action finish; /* the client sets it */
};

/* Saves the terminal's modes. foreground_close() restores them if the command was killed. */
void foreground_open(struct foreground *foreground);
void foreground_close(struct foreground *foreground);

/* Submits the command, with no data. It must be the run's first job. */
int foreground_submit(const struct foreground *foreground, struct runner *runner,
		      const struct observation *submit);
int foreground_describe(const struct foreground *foreground, struct launch *launch);

/* Whether highwater has ended the command. */
bool foreground_was_stopped(const struct foreground *foreground);

/* After Ctrl-C, a shell ends its script only if its child was killed by SIGINT. Otherwise 0. */
int foreground_ending_signal(const struct foreground *foreground);

/* The command's status as a shell would give it, or 137 after a stop for memory. */
int foreground_exit_status(const struct foreground *foreground);
