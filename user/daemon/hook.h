/* The commands that follow a stop. They run in a child of the keeper, never in the daemon. */
#pragma once

#include "daemon/daemon.h"

#define HOOK_MAX_BYTES 4096

/* What the keeper is sent. */
struct hook_request {
	struct daemon_action action;
	uint64_t slurm_requeues;
	char on_stop[HOOK_MAX_BYTES], script[HOOK_MAX_BYTES];
};

/* Slurm is asked as the stop begins, before it takes the job for failed. The others run after it.
 */
bool hook_is_due(const struct daemon_action *action, const struct daemon_hooks *hooks);

struct hook_request hook_pack(const struct daemon_action *action, const struct daemon_hooks *hooks);

/* Changes this process's environment and priority, and waits for the commands. Logs. */
void hook_run(const struct hook_request *request);
