/* Feeds a trace's observations to the policy again. */
#pragma once

#include "trace/trace.h"

/*
 * Prints the decisions on stdout. With check, compares each with the recorded one instead, and
 * returns 1 at the first that differs. Logs.
 */
int replay_run(struct trace_reader *reader, const struct policy_config *config, bool check);

/* Returns 1 if two actions differ, and then logs both. NULL stands for no action. */
int replay_compare_actions(const struct trace_reader *reader, const struct record *recorded,
			   const struct record *replayed);
