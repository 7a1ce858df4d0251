/* A profile is one job's usage over its running time. Reports and `simulate` use profiles. */
#pragma once

#include "engine/trace_format.h"

struct profile_step {
	uint64_t bytes;
	uint64_t until_ns; /* of running time */
};

struct profile {
	struct profile *next;
	struct observation request; /* the OBSERVED_SUBMIT, without the job's number */
	size_t origin;		    /* for whoever has made it */
	uint64_t cpu_ns;
	uint64_t status;
	bool unpausable; /* as observed in the trace */
	bool finished;	 /* the job ran to its end in the trace */
	size_t count;
	struct profile_step *steps;
};

/* Builds a profile from the trace records of one attempt. */
struct profile_recorder {
	struct profile *profile;
	uint64_t usage_bytes;
	uint64_t running_ns, since_ns;
	bool running;
	uint64_t paged_bytes;
};

/* An ACTION_START record clears the profile. */
int profile_recorder_follow(struct profile_recorder *recorder, const struct record *record,
			    uint64_t now_ns);

static inline uint64_t profile_duration_ns(const struct profile *profile)
{
	return profile->steps ? profile->steps[profile->count - 1].until_ns : 0;
}

/* Appends a step with this usage, from the end of the last step until until_ns. */
int profile_add(struct profile *profile, uint64_t bytes, uint64_t until_ns);

/* Merges the most similar steps, keeping the higher usage, until at most `most` are left. */
void profile_downsample(struct profile *profile, size_t most);

void profile_free(void *profile);
