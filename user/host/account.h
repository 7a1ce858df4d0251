/* Who runs the jobs: the user named by --user, or the one who called sudo. */
#pragma once

#include <pwd.h>

#include "base/util.h"

struct account {
	uid_t uid;
	gid_t gid;
	/* NULL for a uid with no entry. Valid until the next getpwnam() */
	const struct passwd *entry;
};

/* `user` is the value of --user, or NULL. Logs its errors. */
int account_find(const char *user, struct account *account);

/*
 * Switches to the account, keeping only the capabilities needed to measure and signal jobs.
 * execve() clears those, so jobs get none. Call before any thread starts. Logs its errors.
 */
int account_switch(const struct account *account);

/*
 * Takes the rights of the user whom account_find() gives, and no others, until account_return().
 * That is for the files that must be read before root's work is done. Both log their errors.
 */
int account_borrow(const char *user);
int account_return(void);

/*
 * From now on the calling thread, and no other, opens files with that process's user and groups.
 * Without CAP_SETUID and CAP_SETGID, it keeps its own.
 */
void account_reach_files_as(int proc_fd, pid_t pid);
