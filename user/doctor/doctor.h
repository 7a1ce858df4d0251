/* `highwater doctor`: runs the checks of the host, and prints the results. */
#pragma once

#include "doctor/checks.h"

/*
 * Prints text or JSON on stdout. Returns 0 if the brake works, there is room for jobs and the file
 * has no bad line, 1 if not, or a negative errno that has been logged.
 */
int doctor_run(const struct policy_options *options, const struct checked_file *file, bool json);
