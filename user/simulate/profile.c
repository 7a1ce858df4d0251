#include "simulate/profile.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "base/units.h"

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

/* The memory-time that is added by joining a step to the next. */
static double profile_join_error(const struct profile_step *steps, size_t i)
{
	size_t lower = i + (steps[i + 1].bytes < steps[i].bytes);

	return fabs((double)steps[i].bytes - (double)steps[i + 1].bytes) *
	       (double)(steps[lower].until_ns - (lower ? steps[lower - 1].until_ns : 0));
}

void profile_thin(struct profile *profile, size_t most)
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

static const char *profile_read_steps(const json_t *sizes, double step_ns, struct profile *profile)
{
	const json_t *size;
	size_t i;

	json_array_foreach(sizes, i, size) {
		double bytes = json_number_value(size);

		if (!json_is_number(size) || bytes < 0 || bytes > (double)UNITS_MAX_BYTES)
			return "\"bytes\" must hold numbers from 0 to 2^50";
		if (profile_add(profile, (uint64_t)bytes, (uint64_t)(step_ns * (double)(i + 1))))
			return "out of memory";
	}
	profile->cpu_ns = profile_duration_ns(profile);
	return NULL;
}

const char *profile_parse(const char *line, struct profile **profile)
{
	json_auto_t *object = json_loads(line, 0, NULL);
	const json_t *sizes = json_object_get(object, "bytes");
	double step_ns = json_number_value(json_object_get(object, "step_ms")) * (double)MS_NS;

	*profile = NULL;
	if (!json_is_object(object))
		return "each line must be one JSON object";
	if (!json_array_size(sizes))
		return "\"bytes\" must be a list of at least one size";
	if (step_ns < 1 || step_ns * (double)json_array_size(sizes) > (double)UNITS_MAX_NS)
		return "\"step_ms\" must be a number above 0, and the job no longer than a year";

	*profile = calloc(1, sizeof(**profile));
	return *profile ? profile_read_steps(sizes, step_ns, *profile) : "out of memory";
}
