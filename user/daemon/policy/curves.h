/*
 * The memory of the largest cgroups and processes over time, for an incident to show. A curve keeps
 * the points that give its shape, so it serves a leak of days and a burst of seconds alike.
 */
#pragma once

#include "daemon/policy/scan.h"

#define CURVE_POINTS 24
#define CURVES_MAX 96

/* The oldest point comes first. */
struct curve {
	size_t count;
	struct curve_point {
		uint64_t time_ns, usage_bytes;
	} points[CURVE_POINTS];
};

/* All zeros has seen no scan. */
struct curves {
	uint64_t scanned_ns;
	uint64_t keys[CURVES_MAX]; /* of the scan's records, or 0 */
	struct curve all[CURVES_MAX];
};

void curves_update(struct curves *curves, const struct scan *scan, uint64_t now_ns);

/* A node's curve, with `last` as its last point. age_ns is how long the node has existed. */
struct curve curves_find(const struct curves *curves, uint64_t key, uint64_t age_ns,
			 struct curve_point last);
