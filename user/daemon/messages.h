/* Puts the daemon's actions into words, for its log and for a replay alike. */
#pragma once

#include "base/log.h"
#include "daemon/policy/policy.h"

/*
 * Allocated, or NULL for an action that is only bookkeeping. armed keeps what was last said of the
 * brake, so that only a change is told.
 */
char *verdict_text(const struct guard_action *action, const struct guard_config *config,
		   bool *armed);

enum log_level verdict_level(const struct guard_action *action);

/* When the daemon stops something. Allocated. */
char *verdict_describe_rules(const struct guard_config *config);
