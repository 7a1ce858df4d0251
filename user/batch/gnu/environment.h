/* The variables that GNU parallel reads from its caller, or gives to all its jobs alike. */
#pragma once

#include "base/util.h"

/*
 * Changes this process's environment, which the jobs inherit. tmpdir may be NULL. Logs its errors.
 */
int gnu_environment_set(const char *tmpdir);

/*
 * Sets *definitions to the shell text that $PARALLEL_ENV holds or names, if any. env_parallel
 * passes the caller's variables, functions and aliases that way. This may read a file, so call it
 * after root is given up. Logs its errors.
 */
int gnu_environment_read_definitions(char **definitions);
