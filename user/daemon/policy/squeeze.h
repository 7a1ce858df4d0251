/*
 * Finds a service whose file cache has been squeezed out by another's growth. Cache counts as
 * available, so this can slow a service to a crawl long before the reserve is reached.
 */
#pragma once

#include "daemon/policy/scan.h"

#define SQUEEZE_MAX_WATCHED 16

/* A cgroup that has lately read back pages that it had lost. */
struct squeeze_entry {
	uint64_t id, refault_bytes; /* its counter at the last scan */
	float recent_bytes;	    /* the counter's rise, which fades */
	float short_s;		    /* for how long that has been more than its whole cache */
};

/* All zeros is a watch that has seen no scan. */
struct squeeze_watch {
	uint64_t time_ns, warned_ns;
	struct squeeze_entry entries[SQUEEZE_MAX_WATCHED];
};

/* Both point into the scan. */
struct squeeze {
	const struct cgroup_record *squeezed;
	const struct process_record
		*grower; /* the process that has grown most, in another cgroup */
	uint64_t growth_bytes;
	bool is_new; /* it has not been warned of in the last hour */
};

/* Call after history_update(). Returns false if nothing is being squeezed. */
bool squeeze_find(struct squeeze_watch *watch, const struct scan *scan, uint64_t now_ns,
		  uint64_t significant_bytes, struct squeeze *found);
