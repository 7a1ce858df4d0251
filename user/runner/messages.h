/* Puts the policy's actions into words, for a live run and for a replay alike. */
#pragma once

#include "base/log.h"
#include "runner/job_map.h"
#include "runner/policy/policy.h"

struct explanation {
	enum log_level level;
	char text[KIB]; /* empty for an action that is only bookkeeping */
};

void explain_action(const struct action *action, const struct policy_config *config,
		    const struct roster *roster, struct explanation *explanation);
