/* Who runs the jobs: the user named by --user, or the one who called sudo. */
#pragma once

#include "base/util.h"

/*
 * Becomes that user, if there is one, and keeps only the capabilities needed to measure and signal
 * jobs. exec clears them, so jobs get none. Call it before any thread starts. Logs.
 */
int account_switch(const char *user);
