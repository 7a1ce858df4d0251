/* From the settings, and what the host has and can enforce, to the rules for jobs' limits. */
#pragma once

#include "cli/settings.h"
#include "host/memory.h"
#include "runner/policy/limits.h"
#include "runner/policy/policy.h"

/* Which of a job's limits the cgroups that it will run in can hold it to. */
struct enforceable {
	bool swap, hugetlb, fences;
};

/* For a command that starts no job itself. */
#define ENFORCEABLE_ALL ((struct enforceable){ .swap = true, .hugetlb = true, .fences = true })

/* Lifts an inherited address-space limit, for the jobs to inherit in turn. Call it while root. */
void rules_lift_address_space(const struct settings *settings);

/* Also gives config the swap and the huge pages that there are to admit jobs on. Logs. */
int rules_make(const struct settings *settings, const struct memory_reading *host,
	       struct enforceable can, struct policy_config *config, struct limit_rules *rules);

/* What the flags ask for each job. */
struct request rules_request(const struct settings *settings);

/* Resolves a request, and warns if it has been cut down. Logs. */
int rules_resolve(const struct limit_rules *rules, const struct request *request,
		  struct limits *limits);
