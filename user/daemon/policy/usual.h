/*
 * What each service has steadily used before its last restart. A service is known by its path, so
 * it keeps its entry while it is down. The history file stores these structs as they are.
 */
#pragma once

#include "daemon/policy/scan.h"

#define USUAL_MAX_ENTRIES 128

struct usual_entry {
	uint64_t key, cgroup_id;
	uint64_t seen_ns;
	uint64_t level_bytes, level_ns; /* its present usage, roughly, and since when */
	uint64_t steady_bytes;		/* the last level that it has kept up, less any leak */
	uint64_t usual_bytes;		/* steady_bytes, at its last restart */
};

/* All zeros is an empty table. */
struct usual_sizes {
	struct usual_entry entries[USUAL_MAX_ENTRIES];
};

/* Takes a sample of a service whose leak figures are filled in, and sets its usual_bytes. */
void usual_follow(struct usual_sizes *sizes, struct cgroup_record *cgroup, const char *path,
		  uint64_t now_ns);
