/* Recovers or removes the spooled output that interrupted runs have left in the state folder. */
#pragma once

#include "journal/journal.h"

/*
 * If deliver is set, publishes and prints each result that the journal records as done. Everything
 * else is deleted. No other run of this command may be alive. prefix is the path of the runs'
 * folders, without the run's number. prints is false with --results, which has the output already.
 *
 * Returns how many finished results were deleted. Logs its errors.
 */
int recovery_run(struct journal *journal, const char *prefix, bool deliver, bool prints);
