/* Diverts log lines to a worker, so that a stalled stderr cannot delay a decision. */
#pragma once

#include "base/worker.h"

int printer_start(struct worker **printer);

/* Waits for everything to be printed, and gives stderr back. */
void printer_finish(struct worker *printer);
