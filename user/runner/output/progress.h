/* The progress line of a run. */
#pragma once

#include "base/util.h"
#include "runner/policy/policy.h"

struct progress {
	const struct policy_totals *totals;
	uint64_t budget_bytes;
	uint64_t finished_items;
	uint64_t total_items;	/* 0 if not known */
	uint64_t waiting_items; /* not yet submitted to the policy */
};

/* The caller frees the line. */
char *progress_line(const struct progress *progress);
