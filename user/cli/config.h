/* The INI file. It sets what the flags have not. */
#pragma once

#include "cli/settings.h"

#define CONFIG_DEFAULT_PATH "/etc/highwater.conf"

/* Reads --config, or the default file if there is one. Logs, with the file and line. */
int config_load(struct settings *settings);
