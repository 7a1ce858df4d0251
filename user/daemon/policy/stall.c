#include "daemon/policy/stall.h"

uint64_t stall_host_pressure(const struct scan *scan, uint64_t pressure, size_t *throttled)
{
	bool is_below[SCAN_MAX_CGROUPS] = { false }, is_above[SCAN_MAX_CGROUPS] = { false };
	uint64_t own_pressure = 0, other_pressure = 0;

	*throttled = 0;
	for (size_t i = 1; i < scan->cgroup_count; i++) {
		const struct cgroup_record *cgroup = &scan->cgroups[i];

		is_below[i] = is_below[cgroup->parent];
		if (is_below[i] || !cgroup->is_at_limit || cgroup->is_boundary)
			continue;

		is_below[i] = true;
		own_pressure += cgroup->pressure;
		if (!*throttled || cgroup->pressure > scan->cgroups[*throttled].pressure)
			*throttled = i;
	}
	for (size_t i = scan->cgroup_count; i-- > 1;) {
		is_above[scan->cgroups[i].parent] |= is_above[i] || is_below[i];
		if (!is_above[i] && !is_below[i])
			other_pressure = MAX(other_pressure, scan->cgroups[i].pressure);
	}

	if (own_pressure >= pressure / 2 && other_pressure < pressure && *throttled)
		return other_pressure;

	*throttled = 0;
	return pressure;
}
