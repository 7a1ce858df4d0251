/* Carries out a plan. The caller traces every thread of the process, and all are stopped. */
#pragma once

#include "brake/rewind_plan.h"

/*
 * Returns 0 with the process stopped at its exec. After a failure it is stopped as before, unless
 * it has ended. -ETIME means that it has a timer running, which would outlive its handler.
 */
int rewind_exec(const struct rewind_plan *plan);
