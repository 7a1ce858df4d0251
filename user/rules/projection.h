/* Both policies act on where usage will be soon, and not only on where it is. */
#pragma once

#include "base/util.h"

/* One poll to notice the growth, and one for the action to take effect. */
#define POLLS_AHEAD 2

static inline uint64_t projection_bytes(uint64_t usage_bytes, uint64_t growth_per_poll_bytes)
{
	return usage_bytes + POLLS_AHEAD * growth_per_poll_bytes;
}
