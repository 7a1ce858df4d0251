/* Puts the daemon's actions into words, for its log and for a replay. */
#pragma once

#include "base/log.h"
#include "daemon/policy/forecasts.h"
#include "daemon/policy/policy.h"

#define WARNING_BYTES (2 * CGROUP_LABEL_BYTES + 176)

/*
 * Returns an allocated text, or NULL for an action that is not logged. *armed remembers the state
 * of the brake, so that only a change is reported.
 */
char *daemon_message_text(const struct daemon_action *action, const struct daemon_config *config,
			  bool *armed);

enum log_level daemon_message_level(const struct daemon_action *action);

/* Returns an allocated text. limit_bytes is 0 unless a cgroup was full. */
char *daemon_message_kernel_kill(const struct candidate *victim, uint64_t limit_bytes);

/* Returns an allocated name, such as "service /system.slice/web.service" or "xz (pid 7)". */
char *daemon_message_name(const struct candidate *candidate);

/* Returns an allocated text that says when the daemon acts. */
char *daemon_message_describe_rules(const struct daemon_config *config);

void daemon_message_warning(const struct unit_forecast *unit, char text[WARNING_BYTES]);
