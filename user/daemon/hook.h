/* The commands that a stop or a warning starts. They run in a child of the helper. */
#pragma once

#include "daemon/daemon.h"

#define HOOK_MAX_BYTES 4096

enum hook_occasion {
	HOOK_STOP_BEGUN, /* Slurm is asked now, before it takes the job for failed */
	HOOK_STOP_ENDED,
	HOOK_WARNING,
};

/* Holds no pointer, because it is sent to the helper. */
struct hook_request {
	enum hook_occasion occasion;
	struct daemon_action action;
	struct unit_forecast unit;
	uint64_t slurm_requeues;
	bool notifies_desktop;
	char shell_text[HOOK_MAX_BYTES], program[HOOK_MAX_BYTES];
};

/* These fill in a request that is all zeros. They return false if there is nothing to run. */
bool hook_request_for_action(const struct daemon_action *action, const struct daemon_hooks *hooks,
			     struct hook_request *request);
bool hook_request_for_warning(const struct unit_forecast *unit, const struct daemon_hooks *hooks,
			      struct hook_request *request);

/* Changes this process's environment and priority, and waits for the commands. Logs its errors. */
void hook_run(const struct hook_request *request);
