/* Feeds a trace's observations to the policy again. */
#pragma once

#include "engine/trace_format.h"

/*
 * Prints the decisions on stdout, and marks the first that differs from the recorded one. With
 * `check`, prints none, and returns 1 at that difference. Logs its errors.
 */
int replay_run(struct trace_reader *reader, const struct policy_config *config, bool check);
