/* Turns the attempts of a past run into profiles for a simulation. */
#pragma once

#include "report/readiness.h"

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
	struct readiness readiness;
	bool was_split; /* a cap has split a chunk */
};

/* Call once, after setting profiles->run. Call profiles_free() even after an error. */
int profiles_prepare(struct profiles *profiles);
void profiles_free(struct profiles *profiles);

/* The callbacks of struct simulation. To start again, set profiles->next to 0. */
int profiles_next(void *context, struct profile **profile);
uint64_t profiles_ready_ns(void *context);
void profiles_note_end(void *context, const struct profile *profile, uint64_t now_ns);
