#include "daemon/policy/rank.h"

/* Less than this is a command starting, or a server taking a connection. */
#define GROWTH_NOISE_BYTES (4 * MIB)

bool rank_is_growing(uint64_t usage_bytes, uint64_t growth_bytes)
{
	return growth_bytes >= MAX(GROWTH_NOISE_BYTES, usage_bytes / RANK_SIZE_DIVISOR);
}

int64_t rank_score(const struct suspect *suspect, uint64_t total_bytes)
{
	/* Many idle processes that only share a session are no larger a victim than one of them. */
	uint64_t usage_bytes =
		suspect->unit == UNIT_PROCESS ? suspect->own_usage_bytes : suspect->usage_bytes;
	uint64_t bytes = rank_bytes(usage_bytes, suspect->growth_bytes);

	/* earlyoom moves the score by 300 thousandths of the memory, and counts the size in full.
	 */
	int64_t bias_bytes = (int64_t)(total_bytes / 10 * 3);

	if (suspect->preferred)
		return (int64_t)MAX(bytes, usage_bytes) + bias_bytes;

	/* oom_score_adj is a factor. Added, as by the kernel, it lets the tiniest process outrank a
	 * runaway. */
	bytes = bytes / 1000 * MIN(suspect->weight, 2000);
	return (int64_t)bytes - (suspect->avoided ? bias_bytes : 0);
}

static bool rank_has_one_cause(const struct suspect *suspect)
{
	if (rank_is_growing(suspect->usage_bytes, suspect->growth_bytes))
		return suspect->own_growth_bytes > suspect->growth_bytes / 2;

	return suspect->own_usage_bytes > suspect->usage_bytes / 2 ||
	       rank_is_growing(suspect->own_usage_bytes, suspect->own_growth_bytes);
}

struct suspect rank_narrow(const struct suspect *suspect)
{
	struct suspect victim = *suspect;

	if (suspect->unit == UNIT_PROCESS ||
	    (suspect->unit == UNIT_SERVICE && rank_has_one_cause(suspect))) {
		victim.unit = UNIT_PROCESS;
		victim.processes = 1;
		victim.usage_bytes = suspect->own_usage_bytes;
		victim.growth_bytes = suspect->own_growth_bytes;
	}
	return victim;
}
