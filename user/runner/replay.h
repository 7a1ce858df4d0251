/* Feeds a trace's observations to the policy again. */
#pragma once

#include "runner/trace_format.h"

/*
 * Prints the decisions on stdout. With `check`, compares each with the recorded one instead, and
 * returns 1 at the first that differs. Logs its errors.
 */
int replay_run(struct trace_reader *reader, const struct policy_config *config, bool check);
