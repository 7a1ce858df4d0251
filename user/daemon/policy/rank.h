/* Which candidate is most to blame, by growth and size together, and how much of it has to go. */
#pragma once

#include "daemon/policy/policy.h"

/* The size counts for this part, so that a grower outranks an idle process several times as large.
 */
#define RANK_SIZE_DIVISOR 8

static inline uint64_t rank_bytes(uint64_t usage_bytes, uint64_t growth_bytes)
{
	return growth_bytes + usage_bytes / RANK_SIZE_DIVISOR;
}

/* Whether its growth says more about it than its size. */
bool rank_is_growing(uint64_t usage_bytes, uint64_t growth_bytes);

/* total_bytes is the memory, of which --prefer and --avoid are a part. */
int64_t rank_score(const struct candidate *candidate, uint64_t total_bytes);

/* Cuts a candidate down to one process, unless it is a job or a service that grows as a whole. */
struct candidate rank_narrow(const struct candidate *candidate);
