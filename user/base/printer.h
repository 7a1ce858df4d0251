/*
 * The worker that owns stdout and stderr during a run, so that a stalled pipe delays no decision.
 */
#pragma once

#include "base/worker.h"

/* Log lines go through it from now on. */
int printer_start(struct worker **printer);

/* On the printer's thread, or before there is one. It keeps clear of the status line. */
int printer_write(int fd, const char *data, size_t size);

/* Whether stderr is a terminal that can rewrite a line. */
bool printer_has_status_line(void);

/* Takes the text. The line stays until anything else is written. */
void printer_show_status(struct worker *printer, char *text);

/* Waits for everything to be printed, and gives stderr back. */
void printer_finish(struct worker *printer);
