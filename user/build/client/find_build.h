/* Finds the socket of the build that a command is to join. */
#pragma once

#include "build/submit_socket.h"

/* Finds the build with this pid, or with 0 the one that encloses this process, or -ENOENT. */
int find_build(pid_t build, char name[SUBMIT_SOCKET_NAME_BYTES]);

/* Returns -ECONNREFUSED unless the process that listens is the one that the name gives. */
int find_build_connect(const char *name);
