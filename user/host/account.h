/* Who runs the jobs: the user named by --user, or the one who called sudo. */
#pragma once

#include <pwd.h>

#include "base/util.h"

struct account {
	uid_t uid;
	gid_t gid;
	const struct passwd *entry; /* NULL for a bare number. It lasts until the next getpwnam() */
};

/* user may be NULL. Logs. */
int account_find(const char *user, struct account *account);

/*
 * Keeps only the capabilities needed to measure and signal jobs. exec clears them, so jobs get
 * none. Call it before any thread starts. Logs.
 */
int account_switch(const struct account *account);
