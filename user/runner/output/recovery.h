/* What runs that broke off have left in the state folder. */
#pragma once

#include "journal/journal.h"

/*
 * With deliver, publishes and prints each result that the journal has as done. All else is
 * discarded. No other run of this command may be alive. prefix is their folders' path up to the
 * run's number. Returns how many finished results were discarded. Logs.
 */
int recovery_run(struct journal *journal, const char *prefix, bool deliver);
