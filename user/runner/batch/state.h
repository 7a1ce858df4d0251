/* The --state folder, which holds the spooled output and the locks. */
#pragma once

#include "base/util.h"

/* Creates the folder, and checks that it can be written. Logs. */
int state_create(const char *folder);

/*
 * Returns a descriptor that holds the lock of one run, for as long as any
 * process has it open. Runs with different identities do not exclude each other. Logs.
 */
int state_lock(const char *folder, uint64_t identity);
