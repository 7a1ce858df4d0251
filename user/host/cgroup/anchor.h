/*
 * The process that stays in a systemd unit when highwater moves to a scope, so that the unit and
 * the run still share their fate:
 *
 *   - A login session lasts while the run does. Without a process in it, logind would end the
 *     user's manager and its scopes after the logout, and remove the user's files in /dev/shm.
 *   - The signals that stop or restart a service reach highwater, and the restart waits for it.
 *     If the anchor is killed, the kernel kills highwater.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct anchor {
	pid_t pid;
	int liveness_fd; /* the anchor exits once every copy of this is closed */
};

#define ANCHOR_NONE ((struct anchor){ .liveness_fd = -1 })

/* Call before the move, and before starting threads. */
int anchor_start(struct anchor *anchor);
void anchor_stop(struct anchor *anchor, bool wait);
