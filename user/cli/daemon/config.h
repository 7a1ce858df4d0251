/* From the daemon's settings, and what the host has, to its rules. */
#pragma once

#include "cli/settings.h"
#include "daemon/daemon.h"

/* Owns what the rules point to. It must stay where it is. */
struct loaded_config {
	struct settings settings;
	regex_t prefer, avoid, ignore;
	struct daemon_rules rules;
};

/* The settings have been read. Logs. */
int loaded_config_resolve(struct loaded_config *loaded, const struct memory *memory);

void loaded_config_free(struct loaded_config *loaded);
