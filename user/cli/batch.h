/* Sets up a batch from the flags of `run` or `parallel`, runs it, and gives its exit status. */
#pragma once

#include "batch/input/dialect.h"
#include "cli/settings.h"

/* Returns the exit status, or an error that has been logged. shell may be a name in PATH. */
int run_batch(const struct settings *settings, char **words, const char *shell,
	      struct dialect dialect);
