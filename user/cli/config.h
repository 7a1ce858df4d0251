/* Reads the INI file. A flag overrides the same setting in the file. */
#pragma once

#include "cli/settings.h"

#define CONFIG_DEFAULT_PATH "/etc/highwater.conf"

/* Reads --config, or the default file if it exists. Logs errors with the file and line. */
int config_load(struct settings *settings);
