/*
 * Guesses what each step of a build depends on, for a simulation. highwater does not know the build
 * tool's graph. So a step is taken to need every step that had ended when it became ready, and then
 * as long as the tool took to start it.
 */
#pragma once

#include "report/report.h"

struct readiness_step {
	size_t rank;	   /* among the steps, in the order in which they ended */
	size_t awaited;	   /* it needs the steps of a lower rank than this */
	uint64_t delay_ns; /* after the last of those */
	size_t under_way;  /* how many steps had become ready and not ended, with this one */
	bool is_at_limit;  /* it may only have waited for a place under the tool's own -j */
	bool is_left_out;
};

struct readiness {
	struct readiness_step *steps; /* one for each attempt of the run. NULL if it is no build */
	size_t count;		      /* of ranks */
	uint64_t tool_slots;	      /* the tool's own -j, if that seems to have held steps back */
	uint64_t held_bytes;	      /* by the tool, and by steps that only drive others */

	/* The rest belongs to one simulation. */
	bool lifts_tool_limit;
	uint64_t *ended_ns; /* by rank. Below `settled`, the latest end up to that rank */
	size_t settled;
	uint64_t last_ready_ns;
};

/* Call readiness_free() even after an error. */
int readiness_find(struct readiness *readiness, const struct past_run *run);
void readiness_free(struct readiness *readiness);

void readiness_begin(struct readiness *readiness, uint64_t tool_slots);

/* Both take the index of an attempt. The first returns UINT64_MAX until that is known. */
uint64_t readiness_ready_ns(struct readiness *readiness, size_t index);
void readiness_note_end(struct readiness *readiness, size_t index, uint64_t now_ns);
