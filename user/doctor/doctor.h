/* `highwater doctor`: runs the checks of the host, and prints the results. */
#pragma once

#include "runner/policy_config.h"

/*
 * Prints text or JSON on stdout. Returns 0 if the brake works and there is room for jobs, 1 if not,
 * or a negative errno that has been logged.
 */
int doctor_run(const struct policy_options *options, bool json);
