/* From the settings, and what the host has, to the policy's configuration. */
#pragma once

#include "cli/settings.h"
#include "host/memory.h"
#include "policy/policy.h"

/* For a live run. config already has slots and has_brake. Logs. */
int plan_make(const struct settings *settings, const struct memory_reading *host,
	      struct policy_config *config);

/* For a replay: only what the user has given changes. */
void plan_override(const struct settings *settings, struct policy_config *config);

/* "budget 650 MiB (...)": the figure, and where it comes from. Allocated. */
char *plan_describe_budget(const struct settings *settings, const struct memory_reading *host,
			   const struct policy_config *config);
