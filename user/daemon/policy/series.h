/*
 * One figure over time: its lowest and highest value in each period, at eight scales. The finest
 * covers 96 seconds, and the coarsest 18 days. The history file stores this struct as it is.
 */
#pragma once

#include "base/util.h"

#define SERIES_SCALES 8
#define SERIES_PERIODS 24

/* In units of 16 KiB, plus 1. A period with no sample holds zeros. */
struct series_period {
	uint32_t low, high;
};

/* All zeros is an empty series. */
struct series {
	uint64_t last_ns;
	struct series_period periods[SERIES_SCALES][SERIES_PERIODS];
};

struct trend {
	uint64_t rise_bytes; /* 0 if there is no trend */
	uint64_t duration_ns;
	bool is_slowing;
};

void series_add(struct series *series, uint64_t now_ns, uint64_t bytes);

/*
 * Finds the largest steady rise that lasts until the latest sample and has led to a new high. It
 * follows the lowest values, so that peaks and a garbage collector's sawtooth do not count.
 */
struct trend series_find_trend(const struct series *series);

/* The highest value in about the last span_ns. */
uint64_t series_highest_bytes(const struct series *series, uint64_t span_ns);

static inline uint64_t trend_bytes_in(const struct trend *trend, uint64_t span_ns)
{
	return (uint64_t)((double)trend->rise_bytes * (double)span_ns /
			  (double)MAX(trend->duration_ns, SECOND_NS));
}
