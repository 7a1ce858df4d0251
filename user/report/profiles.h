/* Turns the attempts of a past run into profiles for a simulation. */
#pragma once

#include "report/report.h"

#define PROFILES_BINS 1000

struct profiles {
	const struct past_run *run;
	uint64_t budget_bytes;
	bool no_cap;
	size_t next;	    /* the index of the next attempt */
	const char *caveat; /* says what had to be guessed, or NULL */

	/* Cumulative sums over bins of the run's time: the attempts' running time and CPU time. */
	double busy_ns[PROFILES_BINS + 1], cpu_ns[PROFILES_BINS + 1];
	struct fit time_by_items, peak_by_items;
	bool was_split; /* a cap has split a chunk */
};

/* Call once, after setting profiles->run. */
void profiles_prepare(struct profiles *profiles);

/* The `next` callback of struct simulation. To start again, set profiles->next to 0. */
int profiles_next(void *context, struct profile **profile);
