/* The event loop of highwaterd: observations go to its policy, and the actions to the host's
 * processes. */
#pragma once

#include "daemon/policy/policy.h"
#include "daemon/sensor/sensor.h"

/* What runs after a stop. The texts may be NULL. */
struct daemon_hooks {
	const char *on_stop; /* shell text */
	const char *script;  /* earlyoom's -N */
	uint64_t slurm_requeues;
};

/* What a reload may change. All that it points to must last until the next one has been taken. */
struct daemon_rules {
	struct daemon_config policy;
	struct daemon_sensor_rules sensor;
	struct daemon_hooks hooks;
	uint64_t report_ns; /* 0 for never */
};

struct daemon_setup {
	struct daemon_sensor_config sensor;
	struct daemon_rules rules;
	const char *record_path, *metrics_path; /* or NULL */
	uint64_t record_limit_bytes;

	/* On SIGHUP. After an error, which it logs, the old rules stand. */
	int (*reload)(void *context, struct daemon_rules *rules);
	void *context;
};

/* Returns after SIGTERM or SIGINT, with nothing left paused. Logs. */
int daemon_run(const struct daemon_setup *setup);
