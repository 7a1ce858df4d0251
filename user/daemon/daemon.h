/* highwaterd's event loop: observations go to the policy, and its actions are carried out. */
#pragma once

#include "daemon/policy/policy.h"
#include "daemon/sensor/sensor.h"

/* What runs when something is stopped or warned of. The texts may be NULL. */
struct daemon_hooks {
	const char *on_stop, *on_warning;	  /* shell text */
	const char *script_before, *script_after; /* earlyoom's -P and -N */
	bool notifies_desktop;			  /* earlyoom's -n */
	uint64_t slurm_requeues;
};

/* What a reload may change. Everything that it points to must last until the next reload. */
struct daemon_rules {
	struct daemon_config policy;
	struct daemon_sensor_rules sensor;
	struct daemon_hooks hooks;
	uint64_t report_ns;	  /* 0 for never */
	const char *config_error; /* the first line of the file that was skipped, or NULL */
};

struct daemon_setup {
	struct daemon_sensor_config sensor;
	struct daemon_rules rules;
	const char *state_path;
	const char *record_path, *metrics_path; /* or NULL */
	uint64_t record_limit_bytes;
	bool uses_syslog;

	/* Called on SIGHUP. It logs its errors, and after one the old rules stay. */
	int (*reload)(void *context, struct daemon_rules *rules);
	void *context;
};

/* Returns after SIGTERM or SIGINT, with nothing left paused. Logs its errors. */
int daemon_run(const struct daemon_setup *setup);
