/* Counts only the swap that frees memory. Swap on zram does not, because it is stored in memory. */
#pragma once

#include "host/memory.h"

/* Limits the reading's swap to what is on disks, and to the memory that could be swapped out. */
void swap_keep_real(int proc_fd, struct memory_reading *reading);
