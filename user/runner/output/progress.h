/* How far a run has got, in one line. */
#pragma once

#include "base/util.h"
#include "runner/policy/policy.h"

struct progress {
	const struct policy_totals *totals;
	uint64_t budget_bytes;
	uint64_t finished_items;
	uint64_t total_items;	/* 0 if not known */
	uint64_t waiting_items; /* that the policy has not been given yet */
};

/* Allocated. */
char *progress_line(const struct progress *progress);
