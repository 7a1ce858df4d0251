/* `highwater admit`: decides whether one job may start now, and starts nothing itself. */
#pragma once

#include "engine/limit_rules.h"

struct admit_options {
	struct policy_options policy;
	struct limit_options limits;
	struct request request;
	bool wait;
};

/* Returns 0 if the job may start, 1 if not, or a negative errno. Logs the reason or the error. */
int admit_run(const struct admit_options *options);
