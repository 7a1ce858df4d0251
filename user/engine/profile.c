#include "engine/profile.h"

#include <math.h>
#include <string.h>

int profile_add(struct profile *profile, uint64_t bytes, uint64_t until_ns)
{
	struct profile_step *steps = profile->steps;

	if (profile->count && steps[profile->count - 1].bytes == bytes) {
		steps[profile->count - 1].until_ns = until_ns;
		return 0;
	}

	steps = array_make_room(steps, profile->count, sizeof(*steps));
	if (!steps)
		return -ENOMEM;

	profile->steps = steps;
	profile->steps[profile->count++] = (struct profile_step){ bytes, until_ns };
	return 0;
}

/* The error, in byte-nanoseconds, that merging step i with the next step would add. */
static double profile_join_error(const struct profile_step *steps, size_t i)
{
	size_t lower = i + (steps[i + 1].bytes < steps[i].bytes);

	return fabs((double)steps[i].bytes - (double)steps[i + 1].bytes) *
	       (double)(steps[lower].until_ns - (lower ? steps[lower - 1].until_ns : 0));
}

void profile_downsample(struct profile *profile, size_t most)
{
	struct profile_step *steps = profile->steps;

	while (profile->count > MAX(most, 1)) {
		size_t best = 0;

		for (size_t i = 1; i + 1 < profile->count; i++) {
			if (profile_join_error(steps, i) < profile_join_error(steps, best))
				best = i;
		}

		steps[best + 1].bytes = MAX(steps[best].bytes, steps[best + 1].bytes);
		memmove(&steps[best], &steps[best + 1], (--profile->count - best) * sizeof(*steps));
	}
}

void profile_free(void *profile)
{
	if (profile)
		free(((struct profile *)profile)->steps);
	free(profile);
}

static void profile_recorder_observe(struct profile_recorder *recorder,
				     const struct observation *seen)
{
	if (seen->kind == OBSERVED_USAGE || seen->kind == OBSERVED_PAGED_OUT)
		recorder->paged_bytes = seen->paged_bytes;
	if (seen->kind == OBSERVED_USAGE || seen->kind == OBSERVED_SAMPLE)
		recorder->usage_bytes = seen->usage_bytes + recorder->paged_bytes;
	recorder->profile->unpausable |= seen->unpausable;
	if (seen->kind == OBSERVED_ENDED) {
		recorder->profile->cpu_ns = seen->cpu_ns;
		recorder->profile->status = seen->status;
		recorder->running = false;
	}
}

static int profile_recorder_act(struct profile_recorder *recorder, const struct action *action)
{
	switch (action->kind) {
	case ACTION_START:
		recorder->profile->count = 0;
		*recorder = (struct profile_recorder){ recorder->profile,
						       .since_ns = recorder->since_ns,
						       .running = true };
		return 0;
	case ACTION_PAUSE:
	case ACTION_RESUME:
		recorder->running = action->kind == ACTION_RESUME;
		return 0;
	case ACTION_FINISH:
		/* The peak may have come after the last sample. */
		recorder->profile->finished = action->reason != REASON_INTERRUPT;
		return profile_add(recorder->profile, action->peak_bytes, recorder->running_ns + 1);
	default:
		return 0;
	}
}

int profile_recorder_follow(struct profile_recorder *recorder, const struct record *record,
			    uint64_t now_ns)
{
	uint64_t passed_ns = recorder->running ? now_ns - recorder->since_ns : 0;

	/* Charge the time since the previous record to the usage that was known then. */
	recorder->since_ns = now_ns;
	recorder->running_ns += passed_ns;
	if (passed_ns &&
	    profile_add(recorder->profile, recorder->usage_bytes, recorder->running_ns))
		return -ENOMEM;
	if (record->type == RECORD_ACTION)
		return profile_recorder_act(recorder, &record->action);

	profile_recorder_observe(recorder, &record->observation);
	return 0;
}
