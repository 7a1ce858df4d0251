/* A snapshot's totals in Prometheus's text format, for node_exporter's textfile collector. */
#pragma once

#include "status/snapshot.h"

/* That the file could be replaced. path may be NULL. Logs. */
int metrics_check(const char *path);

/* Replaces the file in one step. It may block. */
int metrics_write(const char *path, const struct snapshot_totals *totals, bool ended);
