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

static void forecasts_collect(void *context, const struct forecast *forecast)
{
	const struct collection *collection = context;
	const struct process_record *process = forecast->process;
	struct forecasts *forecasts = collection->forecasts;
	const struct scan *scan = collection->scan;
	struct unit_forecast *unit;
	size_t place = forecasts->count;

	while (place && forecasts_outranks(forecast, &forecasts->all[place - 1]))
		place--;
	if (place == FORECASTS_MAX)
		return;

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
}

void forecasts_update(struct forecasts *forecasts, struct history *history, struct scan *scan,
		      struct history_update update)
{
	struct collection collection = { forecasts, scan };

	update.on_forecast = forecasts_collect;
	update.context = &collection;
	forecasts->count = 0;
	history_update(history, scan, &update);
}
