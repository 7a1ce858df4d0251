/* A profile: one job's usage over its own running time. Reports and `simulate` play it back. */
#pragma once

#include "runner/trace_format.h"

struct profile_step {
	uint64_t bytes;
	uint64_t until_ns; /* of running time */
};

struct profile {
	struct profile *next;
	struct observation request; /* its OBSERVED_SUBMIT, but for the number */
	uint64_t cpu_ns;
	uint64_t status;
	bool finished; /* in the trace that it comes from */
	size_t count;
	struct profile_step *steps;
};

/* Follows one attempt through the records about its job, and adds to a profile. */
struct profile_recorder {
	struct profile *profile;
	uint64_t usage_bytes;
	uint64_t running_ns, since_ns;
	bool running;
};

/* ACTION_START begins the profile afresh. */
int profile_recorder_follow(struct profile_recorder *recorder, const struct record *record,
			    uint64_t now_ns);

static inline uint64_t profile_duration_ns(const struct profile *profile)
{
	return profile->steps ? profile->steps[profile->count - 1].until_ns : 0;
}

/* Holds bytes from the end of the last step until then. */
int profile_add(struct profile *profile, uint64_t bytes, uint64_t until_ns);

/* Joins the steps that differ least, at the higher usage, until there are no more than this. */
void profile_thin(struct profile *profile, size_t most);

void profile_free(void *profile);
