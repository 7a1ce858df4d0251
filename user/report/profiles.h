/* Turns the attempts of a past run into the profiles that a simulation plays. */
#pragma once

#include "report/report.h"

#define CAST_BINS 1000

struct cast {
	const struct past_run *run;
	uint64_t budget_bytes;
	bool no_cap;
	size_t next;	    /* attempt */
	const char *caveat; /* about what it has had to guess, or NULL */

	/* Summed up to each bin of the run's time: the attempts under way, and their CPU time. */
	double busy_ns[CAST_BINS + 1], cpu_ns[CAST_BINS + 1];
	struct fit time_by_items, peak_by_items;
	bool was_cut; /* a cap has split a batch */
};

/* The caller has set run. */
void cast_prepare(struct cast *cast);

/* As for struct simulation. To begin again, set next to 0. */
int cast_next(void *context, struct profile **profile);
