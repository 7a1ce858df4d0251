/* Swap that is real room. Free swap on zram is not: using it takes memory. */
#pragma once

#include "host/memory.h"

/* Cuts a reading's swap down to what is on disks, and to what there is to put there. */
void swap_keep_real(int proc_fd, struct memory_reading *reading);
