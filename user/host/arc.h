/* ZFS's cache (ARC) shrinks under pressure like file cache, but MemAvailable counts it as used. */
#pragma once

#include "base/util.h"

/* The ARC's size above its minimum, or 0 without ZFS. */
uint64_t arc_read_spare_bytes(int proc_fd);
