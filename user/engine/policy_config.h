/*
 * Computes the policy's budget, reserve and margin from the user's options and the host's memory.
 */
#pragma once

#include "engine/policy/policy.h"
#include "host/memory.h"

#define POLICY_DEFAULT_BUDGET_PERCENT 75

/* A reserve is amount_bytes plus a percentage of the host's total. */
struct reserve_options {
	uint64_t amount_bytes;
	double percent;
};

struct policy_options {
	/*
	 * The settings that do not depend on the host. A budget_bytes of 0 means that
	 * budget_percent applies, and a margin_bytes of 0 asks for the default.
	 */
	struct policy_config config;
	double budget_percent;
	struct reserve_options reserve;
	bool reserve_given;
	bool stop_on_given; /* if not, config.has_brake decides stop_on_projection */
	uint64_t cap_bytes; /* each job's cap, or 0. The default margin is in proportion to it */
};

/* The memory that was available at the start, minus the reserve. */
uint64_t policy_config_room_bytes(const struct policy_config *config);

/* That percentage of the room, for a budget that is given as a percentage. */
uint64_t policy_config_percent_bytes(const struct policy_config *config, double percent);

struct policy_config policy_config_compute(const struct policy_options *options,
					   const struct memory_reading *host);

/* Fails, and logs why, if there is too little room to run any job. */
int policy_config_check_room(const struct policy_config *config);

/* Returns the budget and its origin, as in "650 MiB (--budget)". The caller frees the text. */
char *policy_config_describe_budget(const struct policy_options *options,
				    const struct memory_reading *host,
				    const struct policy_config *config);
