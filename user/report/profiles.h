/* Turns the attempts of a past run into the profiles that a simulation plays. */
#pragma once

#include "report/report.h"

#define PROFILES_BINS 1000

struct profiles {
	const struct past_run *run;
	uint64_t budget_bytes;
	bool no_cap;
	size_t next;	    /* attempt */
	const char *caveat; /* about what it has had to guess, or NULL */

	/* Summed up to each bin of the run's time: the attempts under way, and their CPU time. */
	double busy_ns[PROFILES_BINS + 1], cpu_ns[PROFILES_BINS + 1];
	struct fit time_by_items, peak_by_items;
	bool was_split; /* a cap has split a batch */
};

/* The caller has set run. */
void profiles_prepare(struct profiles *profiles);

/* As for struct simulation. To begin again, set next to 0. */
int profiles_next(void *context, struct profile **profile);
