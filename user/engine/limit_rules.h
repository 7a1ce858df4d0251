/* Builds the rules for each job's limits from the user's options and what the host can enforce. */
#pragma once

#include "engine/policy/limits.h"
#include "engine/policy_config.h"

/* One of the sections [memory], [memsw] and [hugetlb] of the configuration. */
struct resource_options {
	struct reserve_options reserve;
	uint64_t default_bytes;
	bool has_default, enforce_default, exclusive_ignores_default;
};

struct limit_options {
	struct resource_options mem; /* mem.reserve is unused: the policy's reserve applies */
	struct resource_options swap, hugetlb;
	bool pages_out;
	bool admits_swap, manages_address_space, fences;
};

/* Which limits the jobs' cgroups can enforce. */
struct enforceable {
	bool swap, hugetlb, fences;
};

/* For a command that starts no job itself. */
#define ENFORCEABLE_ALL ((struct enforceable){ .swap = true, .hugetlb = true, .fences = true })

/* Raises our RLIMIT_AS as far as allowed, because jobs inherit it. Call before dropping root. */
void limit_rules_lift_address_space(void);

/* Also sets the swap budget and the huge page budget in config. Logs its errors. */
int limit_rules_make(const struct limit_options *options, const struct memory_reading *host,
		     struct enforceable can, struct policy_config *config,
		     struct limit_rules *rules);

/*
 * Calls limits_resolve(), and logs a refusal, or a warning if the job gets less than it asks for.
 */
int limit_rules_resolve(const struct limit_rules *rules, const struct request *request,
			struct limits *limits);
