/* The progress line of a run. */
#pragma once

#include "base/util.h"
#include "engine/policy/policy.h"

enum progress_style {
	PROGRESS_USUAL, /* a status line on a terminal. Elsewhere, a line each minute */
	PROGRESS_NONE,
	PROGRESS_OFTEN, /* a line each second if there is no terminal, and one at the end */
	PROGRESS_BAR,	/* the same, with a bar */
};

struct progress {
	enum progress_style style;
	const struct policy_totals *totals;
	uint64_t budget_bytes;
	uint64_t finished_items;
	uint64_t total_items;	/* 0 if not known */
	uint64_t waiting_items; /* not yet submitted to the policy */
};

/* The caller frees the line. */
char *progress_line(const struct progress *progress);
