/* Sends the daemon's log to syslog, for earlyoom's --syslog. */
#pragma once

#include "base/worker.h"

/* syslog() can block, so it runs on this worker. log_set_sink() ends the diversion. */
void syslog_sink_start(struct worker *printer);
