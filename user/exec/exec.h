/* `highwater exec` as a client of the engine: one command in the foreground, run once. */
#pragma once

#include "engine/foreground.h"
#include "engine/setup.h"

struct exec {
	struct foreground command;
	bool is_submitted;
};

/* Also adapts the options to a single command. */
struct runner_client exec_client(struct exec *exec, struct setup_options *options);
