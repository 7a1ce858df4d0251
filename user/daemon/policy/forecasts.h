/* The forecasts that are shown to people: every warning, and after those the largest units. */
#pragma once

#include "daemon/policy/history.h"
#include "daemon/policy/names.h"
#include "daemon/policy/squeeze.h"

#define FORECASTS_MAX 10

/* A forecast that outlasts its scan. */
struct unit_forecast {
	uint64_t usage_bytes;
	struct trend trend;
	uint64_t reserve_in_ns;
	bool is_warning, is_new_warning;
	uint64_t pid, uid; /* both are 0 for a service */
	char name[CGROUP_LABEL_BYTES];
	char cgroup[CGROUP_PATH_BYTES];
	/* If its growth has taken the file cache of a service: that service, and the growth. */
	char squeezed[CGROUP_LABEL_BYTES];
	uint64_t squeezing_bytes;
};

struct forecasts {
	struct squeeze_watch squeezes;
	size_t count;
	struct unit_forecast all[FORECASTS_MAX];
};

/* Updates the history with a scan, and replaces the list. update's callback is not used. */
void forecasts_update(struct forecasts *forecasts, struct history *history, struct scan *scan,
		      struct history_update update, uint64_t significant_bytes);
