/*
 * The process between a client and its command. A build tool may kill the client, even with
 * SIGKILL, and the guard then kills everything that the command has started.
 */
#pragma once

#include <signal.h>

#include "base/util.h"

struct guard {
	const char *program;
	char *const *argv;
	pid_t client;
	sigset_t command_signal_mask;
	int report_fd; /* gets one guard_report */
};

struct guard_report {
	int status; /* the command's, as from wait() */
	bool has_leftovers;
};

/*
 * Runs the command, passes on the client's signals, and returns when no descendant is left. Returns
 * false if the client has gone first.
 */
bool guard_run(const struct guard *guard);

/* Returns only on failure, with the exit status that a shell would give. */
int guard_exec(const char *program, char *const *argv);
