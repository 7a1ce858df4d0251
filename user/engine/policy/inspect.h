/* Read-only access to the policy's state, for `status`, `top` and the metrics. */
#pragma once

#include "engine/policy/policy.h"

struct inspection {
	enum reason hold;
	uint64_t line_bytes;
	uint64_t projected_bytes;
	uint64_t pressure;
};

enum inspected_state {
	INSPECTED_QUEUED,
	INSPECTED_RUNNING,
	INSPECTED_PAUSED,
	INSPECTED_STOPPING,
};

struct inspected_job {
	uint64_t id;
	enum inspected_state state;
	uint64_t attempts;
	uint64_t usage_bytes, peak_bytes, projected_bytes, cap_bytes;
	uint64_t paged_bytes;
	uint64_t need_bytes;	  /* what admission would reserve for the job */
	int64_t rate_bytes_per_s; /* over the last poll */
	uint64_t paused_ns;	  /* the length of the current pause */
	const struct action *stop;
};

typedef void inspect_visitor(void *context, const struct inspected_job *job);

struct inspection inspect_policy(const struct policy *policy);

/* Visits the active jobs and then the queued ones, each group oldest first. */
void inspect_jobs(const struct policy *policy, inspect_visitor *visitor, void *context);
