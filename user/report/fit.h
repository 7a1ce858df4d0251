/* A least-squares line fit. It uses Welford's algorithm, which stays accurate for large values. */
#pragma once

#include <math.h>

#include "base/util.h"

/* Two points always fit a line perfectly, so they show nothing. */
#define FIT_MIN_POINTS 3

struct fit {
	double count, mean_x, mean_y, xx, yy, xy;
};

static inline void fit_add(struct fit *fit, uint64_t x, uint64_t y)
{
	double dx = (double)x - fit->mean_x, dy = (double)y - fit->mean_y;

	fit->count++;
	fit->mean_x += dx / fit->count;
	fit->mean_y += dy / fit->count;
	fit->xx += dx * ((double)x - fit->mean_x);
	fit->yy += dy * ((double)y - fit->mean_y);
	fit->xy += dx * ((double)y - fit->mean_y);
}

static inline bool fit_is_known(const struct fit *fit)
{
	return fit->count >= FIT_MIN_POINTS && fit->xx > 0 && fit->yy > 0;
}

/* Pearson's r, or 0 if the fit is not known. */
static inline double fit_correlation(const struct fit *fit)
{
	return fit_is_known(fit) ? fit->xy / sqrt(fit->xx * fit->yy) : 0;
}

/* The intercept, clamped between 0 and the mean of y. It is 0 if the fit is not known. */
static inline uint64_t fit_fixed_part(const struct fit *fit)
{
	if (!fit_is_known(fit))
		return 0;

	return (uint64_t)fmax(fit->mean_y - fmax(fit->xy / fit->xx, 0) * fit->mean_x, 0);
}
