/* Reads the INI file. A flag overrides the same setting in the file. */
#pragma once

#include "cli/settings.h"

#define CONFIG_DEFAULT_PATH "/etc/highwater.conf"

/* Reads --config, or the default file if it exists. Logs errors with the file and line. */
int config_load(struct settings *settings);

/*
 * The same for the daemon's start, which a typing error must not prevent. A bad line is skipped,
 * and is described in settings->daemon.skipped. A unit whose section has one is never stopped. This
 * fails only if --config names a file that cannot be read.
 */
int config_load_leniently(struct settings *settings);
