/* Finds which job may be filling a tmpfs or a memfd, when neither a cgroup nor BPF can tell. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* The total size of the tmpfs and memfd files that root's descendants have open for writing. */
uint64_t tmpfs_open_bytes(int proc_fd, pid_t root);
