/* --shard: which of several runs over the same input an item belongs to. */
#pragma once

#include "base/util.h"

struct shard {
	uint64_t number; /* from 1 */
	uint64_t count;	 /* 0 without --shard */
};

/*
 * Stored state depends on this, so it must never change. The low bits of an FNV hash follow only
 * the low bits of its input, so the key is first multiplied by 2^64 over the golden ratio.
 */
static inline bool shard_has(struct shard shard, uint64_t key)
{
	uint64_t mixed = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);

	return !shard.count || (mixed >> 32) % shard.count == shard.number - 1;
}
