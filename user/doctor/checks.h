/* What doctor finds out about the host. It creates no cgroup and no file. */
#pragma once

#include "cli/settings.h"

enum check {
	CHECK_KERNEL,
	CHECK_BTF,
	CHECK_PRIVILEGES,
	CHECK_HOOKS,
	CHECK_BRAKE,
	CHECK_CGROUPS,
	CHECK_SWAP,
	CHECK_PRESSURE,
	CHECK_BUDGET,
	CHECKS,
};

struct finding {
	char *found;
	const char *consequence, *remedy; /* NULL unless something is lacking */
};

struct checks {
	struct finding findings[CHECKS];
	struct strings attached_hooks, missing_hooks;
	uint64_t budget_bytes;
};

/* Logs. */
int checks_run(const struct settings *settings, struct checks *checks);
void checks_free(struct checks *checks);
