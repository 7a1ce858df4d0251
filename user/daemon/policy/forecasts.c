#include "daemon/policy/forecasts.h"

#include <inttypes.h>
#include <string.h>

struct collection {
	struct forecasts *forecasts;
	const struct scan *scan;
};

static bool forecasts_outranks(const struct forecast *new, const struct unit_forecast *listed)
{
	if (new->is_new_warning != listed->is_new_warning)
		return new->is_new_warning;
	if (new->is_warning != listed->is_warning)
		return new->is_warning;

	return new->usage_bytes > listed->usage_bytes;
}

/* Returns NULL if the list has no room for it. */
static struct unit_forecast *forecasts_add(const struct collection *collection,
					   const struct forecast *forecast)
{
	const struct process_record *process = forecast->process;
	struct forecasts *forecasts = collection->forecasts;
	const struct scan *scan = collection->scan;
	struct unit_forecast *unit;
	size_t place = forecasts->count;

	while (place && forecasts_outranks(forecast, &forecasts->all[place - 1]))
		place--;
	if (place == FORECASTS_MAX)
		return NULL;

	unit = &forecasts->all[place];
	forecasts->count = MIN(forecasts->count + 1, FORECASTS_MAX);
	memmove(unit + 1, unit, (forecasts->count - 1 - place) * sizeof(*unit));
	*unit = (struct unit_forecast){ .usage_bytes = forecast->usage_bytes,
					.trend = forecast->trend,
					.reserve_in_ns = forecast->reserve_in_ns,
					.is_warning = forecast->is_warning,
					.is_new_warning = forecast->is_new_warning,
					.pid = process ? process->pid : 0,
					.uid = process ? process->uid : 0 };
	scan_cgroup_path(scan, (size_t)(forecast->cgroup - scan->cgroups), unit->cgroup);
	if (process)
		snprintf(unit->name, sizeof(unit->name), "%s (pid %" PRIu64 ")", process->name,
			 process->pid);
	else
		names_unit(unit->cgroup, unit->name);
	return unit;
}

static void forecasts_collect(void *context, const struct forecast *forecast)
{
	forecasts_add(context, forecast);
}

/* The warning is the grower's, so it comes before that unit's own forecast, and hides it. */
static void forecasts_add_squeeze(const struct collection *collection,
				  const struct squeeze *squeeze)
{
	const struct scan *scan = collection->scan;
	struct forecast forecast = { .usage_bytes = squeeze->grower->figures.usage_bytes,
				     .is_warning = true,
				     .is_new_warning = squeeze->is_new,
				     .cgroup = &scan->cgroups[squeeze->grower->cgroup] };
	char path[CGROUP_PATH_BYTES];
	struct unit_forecast *unit;

	scan_cgroup_path(scan, squeeze->grower->cgroup, path);
	if (names_cgroup_role(path) == ROLE_SERVICE)
		forecast.usage_bytes = forecast.cgroup->figures.usage_bytes;
	else
		forecast.process = squeeze->grower;
	unit = forecasts_add(collection, &forecast);
	if (!unit)
		return;

	scan_cgroup_path(scan, (size_t)(squeeze->squeezed - scan->cgroups), path);
	names_unit(path, unit->squeezed);
	unit->squeezing_bytes = squeeze->growth_bytes;
}

void forecasts_update(struct forecasts *forecasts, struct history *history, struct scan *scan,
		      struct history_update update, uint64_t significant_bytes)
{
	struct collection collection = { forecasts, scan };
	struct squeeze squeeze;

	update.on_forecast = forecasts_collect;
	update.context = &collection;
	forecasts->count = 0;
	history_update(history, scan, &update);
	if (squeeze_find(&forecasts->squeezes, scan, update.now_ns, significant_bytes, &squeeze))
		forecasts_add_squeeze(&collection, &squeeze);
}
