/* Counts swap by the memory that it can free. zram keeps part of each page, compressed. */
#pragma once

#include "host/memory.h"

/*
 * Limits the reading's swap to what it can free, and its free swap to what could be swapped out.
 * block_fd is /sys/block.
 */
void swap_room_limit(int proc_fd, int block_fd, struct memory_reading *reading);
