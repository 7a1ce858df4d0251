/*
 * The worker that owns stdout and stderr during a run, so that a stalled pipe delays no decision.
 */
#pragma once

#include "base/worker.h"

/* Starts the printer, and routes all log lines through it. */
int printer_start(struct worker **printer);

/* Erases the status line and writes. Call on the printer's thread, or before it has started. */
int printer_write(int fd, const char *data, size_t size);

/* Whether stderr is a terminal that can rewrite a line. */
bool printer_has_status_line(void);

/* Takes ownership of `text`. The status line stays until anything else is written. */
void printer_show_status(struct worker *printer, char *text);

/* Waits for everything to be printed. Log lines then go directly to stderr again. */
void printer_finish(struct worker *printer);
