/* Starts the janitor or the anchor, which last as long as the run, outside its cgroups. */
#pragma once

#include <sys/types.h>

/*
 * Returns as fork() does, but a negative errno on failure. The child has a session of its own and
 * blocks every signal. Its stdin ends once every copy of *liveness_fd is closed. Its stdout is
 * kept_fd, unless that is -1, and it has no other descriptor.
 */
pid_t companion_fork(const char *name, int kept_fd, int *liveness_fd);
