/* The memory that compressed swap takes. */
#pragma once

#include "base/util.h"

struct zram_use {
	uint64_t compressed_bytes;
	uint64_t taken_bytes; /* with its allocator's waste */
};

/* block_fd is /sys/block. Returns -EMEDIUMTYPE for a device that is no zram. */
int zram_read(int block_fd, const char *device, struct zram_use *use);

/* What all zram devices take, and with with_zswap also what zswap does. */
uint64_t zram_read_total_bytes(int proc_fd, bool with_zswap);
