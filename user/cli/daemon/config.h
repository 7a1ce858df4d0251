/* Turns the daemon's settings and the host's memory size into its rules. */
#pragma once

#include "cli/settings.h"
#include "daemon/daemon.h"

/* The rules point into this struct, so it must not be moved. */
struct loaded_config {
	struct settings settings;
	regex_t prefer, avoid, ignore;
	struct daemon_rules rules;
};

/* For the start. A reserve in the file that leaves no memory is skipped like any bad line. */
int loaded_config_drop_large_reserve(struct loaded_config *loaded, const struct memory *memory);

/* Call once the settings have been read. Logs its errors. */
int loaded_config_resolve(struct loaded_config *loaded, const struct memory *memory);

void loaded_config_free(struct loaded_config *loaded);
