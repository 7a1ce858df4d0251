/* The message for each of the policy's actions, in a live run and in a replay. */
#pragma once

#include "base/log.h"
#include "engine/job_map.h"
#include "engine/policy/policy.h"

struct action_message {
	char text[KIB]; /* empty for an action that has no message */
};

void messages_for_action(const struct action *action, const struct policy_config *config,
			 const struct job_map *job_map, struct action_message *message);

/* Pauses and holds are LOG_LEVEL_VERBOSE. action_log.c logs those that last. */
enum log_level messages_level(const struct action *action);

/* Logs the action's message. Formats nothing if `level` is not being logged. */
void messages_log(enum log_level level, const struct action *action,
		  const struct policy_config *config, const struct job_map *job_map);
