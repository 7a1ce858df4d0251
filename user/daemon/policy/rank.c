#include "daemon/policy/rank.h"

/* Less than this is a command starting, or a server taking a connection. */
#define GROWTH_NOISE_BYTES (4 * MIB)

bool rank_is_growing(uint64_t usage_bytes, uint64_t growth_bytes)
{
	return growth_bytes >= MAX(GROWTH_NOISE_BYTES, usage_bytes / RANK_SIZE_DIVISOR);
}

int64_t rank_score(const struct candidate *candidate, uint64_t total_bytes)
{
	/* Many idle processes that only share a session are no larger a victim than one of them. */
	uint64_t usage_bytes = candidate->unit == VICTIM_PROCESS ? candidate->own_usage_bytes :
								   candidate->usage_bytes;
	uint64_t bytes = rank_bytes(usage_bytes, candidate->growth_bytes);

	/* earlyoom moves the score by 300 thousandths of the memory, and counts the size in full.
	 */
	int64_t bias_bytes = (int64_t)(total_bytes / 10 * 3);

	if (candidate->preferred)
		return (int64_t)MAX(bytes, usage_bytes) + bias_bytes;

	/* oom_score_adj is a factor. Added, as by the kernel, it lets the tiniest process outrank a
	 * runaway. */
	bytes = bytes / 1000 * MIN(candidate->weight, 2000);
	return (int64_t)bytes - (candidate->avoided ? bias_bytes : 0);
}

static bool rank_has_one_cause(const struct candidate *candidate)
{
	if (rank_is_growing(candidate->usage_bytes, candidate->growth_bytes))
		return candidate->own_growth_bytes > candidate->growth_bytes / 2;

	return candidate->own_usage_bytes > candidate->usage_bytes / 2 ||
	       rank_is_growing(candidate->own_usage_bytes, candidate->own_growth_bytes);
}

struct candidate rank_narrow(const struct candidate *candidate)
{
	struct candidate victim = *candidate;

	if (candidate->unit == VICTIM_PROCESS ||
	    (candidate->unit == VICTIM_SERVICE && rank_has_one_cause(candidate))) {
		victim.unit = VICTIM_PROCESS;
		victim.processes = 1;
		victim.usage_bytes = candidate->own_usage_bytes;
		victim.growth_bytes = candidate->own_growth_bytes;
	}
	return victim;
}
