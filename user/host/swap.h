/* Counts swap by the memory that it can free. zram keeps part of each page, compressed. */
#pragma once

#include "host/memory.h"

/*
 * Limits the reading's swap to what could be swapped out, and to what that would free. block_fd is
 * /sys/block.
 */
void swap_keep_real(int proc_fd, int block_fd, struct memory_reading *reading);
