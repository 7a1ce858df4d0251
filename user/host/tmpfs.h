/* Who may be filling tmpfs or a memfd, for when neither a cgroup nor BPF can say. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* The size of such files that root's descendants have open for writing. */
uint64_t tmpfs_open_bytes(int proc_fd, pid_t root);
