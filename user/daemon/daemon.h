/* The event loop of highwaterd: observations go to its policy, and the actions to the host's
 * processes. */
#pragma once

#include "daemon/policy/policy.h"
#include "daemon/sensor/sensor.h"

/* What runs after a stop. The texts may be NULL. */
struct guard_hooks {
	const char *on_stop; /* shell text */
	const char *script;  /* earlyoom's -N */
	uint64_t slurm_requeues;
};

/* What a reload may change. All that it points to must last until the next one has been taken. */
struct guard_rules {
	struct guard_config policy;
	struct sentry_rules sentry;
	struct guard_hooks hooks;
	uint64_t report_ns; /* 0 for never */
};

struct guard_setup {
	struct sentry_config sentry;
	struct guard_rules rules;
	const char *record_path, *metrics_path; /* or NULL */
	uint64_t record_limit_bytes;

	/* On SIGHUP. After an error, which it logs, the old rules stand. */
	int (*reload)(void *context, struct guard_rules *rules);
	void *context;
};

/* Returns after SIGTERM or SIGINT, with nothing left paused. Logs. */
int guard_run(const struct guard_setup *setup);
