/* What doctor finds out about the host. It creates no cgroup and no file. */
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
	const char *consequence, *fix; /* NULL unless something is lacking */
};

struct checks {
	struct check_result results[CHECKS];
	struct strings attached_programs, missing_programs;
	uint64_t budget_bytes;
};

/* Logs. */
int checks_run(const struct policy_options *options, struct checks *checks);
void checks_free(struct checks *checks);
