/* Doctor's checks of the host. They create no cgroup and no file. */
#pragma once

#include "base/strings.h"
#include "runner/policy_config.h"

enum check {
	CHECK_KERNEL,
	CHECK_BTF,
	CHECK_PRIVILEGES,
	CHECK_PROGRAMS,
	CHECK_BRAKE,
	CHECK_CGROUPS,
	CHECK_SWAP,
	CHECK_PRESSURE,
	CHECK_BUDGET,
	CHECKS,
};

struct check_result {
	char *found;
	const char *consequence, *fix; /* NULL if the check has passed */
};

struct checks {
	struct check_result results[CHECKS];
	struct strings attached_programs, missing_programs;
	uint64_t budget_bytes;
};

/* Logs its errors. A failed check is a result, and not an error. */
int checks_run(const struct policy_options *options, struct checks *checks);
void checks_free(struct checks *checks);
