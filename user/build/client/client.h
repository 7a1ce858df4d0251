/*
 * Runs one command as a step of a build. The client stays the command's ancestor, so the command
 * keeps its caller's folder, environment, descriptors, limits and user. The client asks the build
 * for a turn, holds the output back, and runs the command again after a stop.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define CLIENT_EXIT_OWN_ERROR 125

struct client_options {
	const char *program; /* as for execvp() */
	char *const *argv;
	const char *found_as;	   /* the path that the loader's hook has matched, or NULL */
	pid_t build;		   /* --to, or 0 for the enclosing build */
	uint64_t mem_bytes;	   /* --mem, or 0 */
	bool once, safe_to_repeat; /* as the flags of those names */
};

/* Returns the exit status, or dies by the signal that ended the command. Logs its errors. */
int client_run(const struct client_options *options);
