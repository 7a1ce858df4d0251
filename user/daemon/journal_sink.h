/* Writes a stop to systemd's journal with its figures as fields, on the printer's thread. */
#pragma once

#include "base/worker.h"
#include "daemon/policy/records.h"

/* Whether stderr goes to the journal. */
bool journal_sink_is_stderr(void);

/* text is the line that the log would have had. */
void journal_sink_post(struct worker *printer, const struct daemon_action *stop, const char *text);
