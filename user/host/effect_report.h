/* What an attempt's supervisor has seen it do. effects/effects.h says what counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* When a job's attempts so far have run, counted from 1970. Zeros if there have been none. */
struct earlier_attempts {
	uint64_t from_ns, until_ns;
};

struct effect_report {
	/*
	 * What cannot be undone, as in "changed 'data'". Empty while the attempt may be repeated.
	 */
	char deed[200];
	struct earlier_attempts earlier; /* at the end, for the next attempt */
	bool is_suspended;		 /* a look before a stop has left it suspended */
};
