/* The command line of highwaterd. */
#pragma once

#include "cli/options.h"

/* Logs its errors. */
int daemon_command(int argc, char **argv);
