/* Doctor's checks of the host. They create no cgroup and no file. */
#pragma once

#include "base/strings.h"
#include "daemon/policy/cgroup_rules.h"
#include "engine/policy_config.h"

enum check {
	CHECK_KERNEL,
	CHECK_BTF,
	CHECK_PRIVILEGES,
	CHECK_PROGRAMS,
	CHECK_BRAKE,
	CHECK_REWIND,
	CHECK_CGROUPS,
	CHECK_SWAP,
	CHECK_PAGE_OUT,
	CHECK_PRESSURE,
	CHECK_BUDGET,
	CHECK_CONFIG,
	CHECKS,
};

/* The configuration file, as the daemon would read it at its start. */
struct checked_file {
	const char *path;
	const struct strings *skipped;
	const struct cgroup_rules *rules;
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
int checks_run(const struct policy_options *options, const struct checked_file *file,
	       struct checks *checks);
void checks_free(struct checks *checks);
