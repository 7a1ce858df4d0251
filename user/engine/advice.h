/* The lines at the end of a run that say what would make the next one better. */
#pragma once

#include "base/log.h"
#include "engine/job_map.h"
#include "engine/summary.h"

/* Nobody asks about a run that needs no more than this. */
#define ADVICE_LEAST_BYTES (16 * MIB)

#define ADVICE_HUNGRIEST 3
#define ADVICE_NAME_COLUMNS 40

/* All zeros has seen nothing. */
struct advice {
	struct hungry_job {
		char name[4 * ADVICE_NAME_COLUMNS + 1];
		uint64_t peak_bytes;
	} hungriest[ADVICE_HUNGRIEST];
	uint64_t late_brakes; /* stops and overshoots that a brake at the line would have spared */
};

/* Call for every action, while its job is still in the job map. */
void advice_note(struct advice *advice, const struct action *action,
		 const struct policy_config *config, const struct job_map *job_map);

/* Each logs nothing if there is nothing to gain. */
void advice_log_needs(const struct advice *advice, enum log_level level,
		      const struct summary *summary, uint64_t slots);
void advice_log_late_brakes(const struct advice *advice, enum log_level level, const char *fix);
