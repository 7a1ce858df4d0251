/* Puts the daemon's actions into words, for its log and for a replay alike. */
#pragma once

#include "base/log.h"
#include "daemon/policy/policy.h"

/*
 * Allocated, or NULL for an action that is only bookkeeping. armed keeps what was last said of the
 * brake, so that only a change is told.
 */
char *daemon_message_text(const struct daemon_action *action, const struct daemon_config *config,
			  bool *armed);

enum log_level daemon_message_level(const struct daemon_action *action);

/* When the daemon stops something. Allocated. */
char *daemon_message_describe_rules(const struct daemon_config *config);
