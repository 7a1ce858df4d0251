#include "daemon/policy/series.h"

#define UNIT_BYTES (16 * KIB)
#define FINEST_PERIOD_NS (4 * SECOND_NS)

/* A rise is steady if the rates between four parts of it are within this factor of each other. */
#define TREND_PARTS 4
#define STEADY_FACTOR 4
#define MIN_TREND_PERIODS 5
#define MIN_RISE_BYTES MIB

/* A cache that levels off loses more of its rate than this. */
#define SLOWING_RATIO 0.8

/* A new high must be the highest on this many coarser scales too, which rules out a daily cycle. */
#define HIGH_SCALES 2

struct point {
	uint64_t time_ns;
	struct series_period values;
};

static uint64_t series_period_ns(size_t scale)
{
	return FINEST_PERIOD_NS << (2 * scale);
}

void series_add(struct series *series, uint64_t now_ns, uint64_t bytes)
{
	uint32_t value = (uint32_t)MIN(bytes / UNIT_BYTES + 1, UINT32_MAX);

	now_ns = MAX(now_ns, series->last_ns);
	for (size_t scale = 0; scale < SERIES_SCALES; scale++) {
		uint64_t now = now_ns / series_period_ns(scale);
		uint64_t passed = now - series->last_ns / series_period_ns(scale);
		struct series_period *periods = series->periods[scale];
		struct series_period *current = &periods[now % SERIES_PERIODS];

		for (uint64_t age = 0; age < MIN(passed, SERIES_PERIODS); age++)
			periods[(now - age) % SERIES_PERIODS] = (struct series_period){ 0 };

		current->low = current->low ? MIN(current->low, value) : value;
		current->high = MAX(current->high, value);
	}
	series->last_ns = now_ns;
}

/* Lists the periods of one scale that have samples, the newest first. */
static size_t series_list(const struct series *series, size_t scale, struct point *points)
{
	uint64_t now = series->last_ns / series_period_ns(scale);
	size_t count = 0;

	for (uint64_t age = 0; age < SERIES_PERIODS && age <= now; age++) {
		points[count] =
			(struct point){ (now - age) * series_period_ns(scale),
					series->periods[scale][(now - age) % SERIES_PERIODS] };
		count += points[count].values.low != 0;
	}
	return count;
}

/* The lowest of the points, with the highest value of any of them. */
static struct point series_merge(const struct point *points, size_t count)
{
	struct point merged = { .values.low = UINT32_MAX };

	for (size_t i = 0; i < count; i++) {
		merged.values.high = MAX(merged.values.high, points[i].values.high);
		if (points[i].values.low <= merged.values.low) {
			merged.values.low = points[i].values.low;
			merged.time_ns = points[i].time_ns;
		}
	}
	return merged;
}

static struct trend series_fit(const struct point *points, size_t count, uint32_t highest,
			       uint64_t now_ns)
{
	double rates[TREND_PARTS - 1], slowest = 0, fastest = 0;
	struct point parts[TREND_PARTS], *newest = parts, *oldest = &parts[TREND_PARTS - 1];

	for (size_t i = 0; i < TREND_PARTS; i++) {
		size_t first = i * count / TREND_PARTS;

		parts[i] = series_merge(points + first, (i + 1) * count / TREND_PARTS - first);
	}
	for (size_t i = 0; i < TREND_PARTS - 1; i++) {
		rates[i] = ((double)parts[i].values.low - parts[i + 1].values.low) /
			   (double)(parts[i].time_ns - parts[i + 1].time_ns);
		slowest = i ? MIN(slowest, rates[i]) : rates[i];
		fastest = MAX(fastest, rates[i]);
	}
	if (slowest <= 0 || slowest * STEADY_FACTOR < fastest || newest->values.high < highest ||
	    newest->values.low <= oldest->values.high)
		return (struct trend){ 0 };

	return (struct trend){
		.rise_bytes = (uint64_t)((double)(newest->values.low - oldest->values.low) *
					 (double)(now_ns - oldest->time_ns) /
					 (double)(newest->time_ns - oldest->time_ns)) *
			      UNIT_BYTES,
		.duration_ns = now_ns - oldest->time_ns,
		.is_slowing = rates[0] < SLOWING_RATIO * rates[TREND_PARTS - 2],
	};
}

static uint32_t series_highest(const struct series *series, size_t scale, size_t periods)
{
	struct point points[SERIES_PERIODS];
	size_t count = series_list(series, MIN(scale, SERIES_SCALES - 1), points);

	return series_merge(points, MIN(count, periods)).values.high;
}

struct trend series_find_trend(const struct series *series)
{
	struct point points[SERIES_PERIODS];
	struct trend best = { 0 };

	for (size_t scale = 0; scale < SERIES_SCALES; scale++) {
		uint32_t highest = series_highest(series, scale + HIGH_SCALES, SERIES_PERIODS);

		for (size_t count = series_list(series, scale, points); count >= MIN_TREND_PERIODS;
		     count--) {
			struct trend trend = series_fit(points, count, highest, series->last_ns);

			if (trend.rise_bytes >= MAX(best.rise_bytes, MIN_RISE_BYTES))
				best = trend;
		}
	}
	return best;
}

uint64_t series_highest_bytes(const struct series *series, uint64_t span_ns)
{
	size_t scale = 0;

	while (scale < SERIES_SCALES - 1 && span_ns / series_period_ns(scale) >= SERIES_PERIODS)
		scale++;

	return saturating_sub(series_highest(series, scale, span_ns / series_period_ns(scale) + 1),
			      1) *
	       UNIT_BYTES;
}
