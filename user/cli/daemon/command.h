/* The command line of highwaterd. */
#pragma once

#include "cli/options.h"

/* Logs. */
int daemon_command(int argc, char **argv);
