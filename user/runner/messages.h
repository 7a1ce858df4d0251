/* Puts the policy's actions into words, for a live run and for a replay alike. */
#pragma once

#include "base/log.h"
#include "runner/job_map.h"
#include "runner/policy/policy.h"

struct action_message {
	enum log_level level;
	char text[KIB]; /* empty for an action that is only bookkeeping */
};

void messages_for_action(const struct action *action, const struct policy_config *config,
			 const struct job_map *job_map, struct action_message *message);
