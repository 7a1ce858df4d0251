/* --shard: divides the items of one input between several runs. */
#pragma once

#include "base/util.h"

struct shard {
	uint64_t number; /* from 1 */
	uint64_t count;	 /* 0 without --shard */
};

/*
 * Stored state depends on this function, so it must never change. The key is mixed first, by
 * multiplying with 2^64 over the golden ratio, because the low bits of an FNV hash depend only on
 * the low bits of its input.
 */
static inline bool shard_has(struct shard shard, uint64_t key)
{
	uint64_t mixed = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);

	return !shard.count || (mixed >> 32) % shard.count == shard.number - 1;
}
