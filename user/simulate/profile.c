#include "simulate/profile.h"

#include <jansson.h>

#include "base/units.h"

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
