/* What each cgroup of a scan is entitled to, and what limits it. */
#pragma once

#include "daemon/policy/scan.h"

#define RESERVATION_NONE UINT64_MAX

struct reservation {
	uint64_t reserved_bytes; /* the part of its usage that is reserved */
	uint64_t usual_bytes;	 /* of the service that it is part of */

	/* Each of these is RESERVATION_NONE if there is no such line. */
	uint64_t beyond_reserved_bytes, beyond_usual_bytes;
	uint64_t to_limit_bytes;
};

/* Fills in an element for each cgroup. */
void reservations_find(struct reservation *all, const struct scan *scan, uint64_t total_bytes);
