/*
 * The daemon's helper: a child in a session of its own. Once the daemon has gone, in whatever way,
 * it resumes what BPF has suspended. Until then it does the work that may take long: running hooks,
 * gathering evidence, and releasing a victim's memory.
 */
#pragma once

#include "daemon/daemon.h"
#include "daemon/evidence.h"
#include "daemon/kill.h"

struct helper {
	pid_t pid;
	int fd; /* becomes readable only when the helper has died */
	struct process daemon;
};

/* Also pins hw_paused, in case the daemon and the helper are killed together. */
int helper_start(struct helper *helper, const struct daemon_sensor *sensor);

/* These send the helper a request, if there is anything to do. They never wait. */
void helper_release_memory(const struct helper *helper, const struct kill_result *result);
void helper_run_hooks(const struct helper *helper, const struct daemon_action *action,
		      const struct daemon_hooks *hooks);
void helper_run_warning_hook(const struct helper *helper, const struct unit_forecast *unit,
			     const struct daemon_hooks *hooks);

/* Returns the socket for evidence_read(), or a negative errno. It never waits either. */
int helper_gather_evidence(const struct helper *helper, const struct evidence_request *request);

/* Waits until the helper has resumed everything. It does not wait for hooks. */
void helper_finish(struct helper *helper);
