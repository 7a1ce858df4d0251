/* What `run` and `exec` both do before and after the runner's loop. */
#pragma once

#include "cli/settings.h"
#include "runner/runner.h"
#include "status/registry.h"

struct live {
	const struct settings *settings;
	struct memory *memory;
	struct memory_reading host;
	char *pressure_path;
	struct run_cgroups cgroups;
	struct registration registration;
	struct limit_rules rules;
	struct runner_config runner;
	struct runner_result result;
};

/*
 * Does all that needs root, and then gives root up. Only after this may a path of the user's be
 * opened. policy says how many slots there are, and whether this is exec. Logs.
 */
int live_open(struct live *live, const struct settings *settings, struct policy_config policy);

/* That a file could be written later, without changing it now. path may be NULL. Logs. */
int live_check_file(const char *flag, const char *path);

/* Call with live->runner.client set. Logs. */
int live_run(struct live *live);

/* If a signal has ended the run, dies by it, so that the calling shell ends its script too. */
void live_close(struct live *live);
