/* ZFS's cache, which gives way like file cache, but which MemAvailable counts as used. */
#pragma once

#include "base/util.h"

/* What it holds above its minimum. 0 without ZFS. */
uint64_t arc_read_spare_bytes(int proc_fd);
