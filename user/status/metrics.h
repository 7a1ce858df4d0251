/* A snapshot's totals in Prometheus's text format, for node_exporter's textfile collector. */
#pragma once

#include "status/snapshot.h"

/* Checks that the file can be replaced. path may be NULL. Logs its errors. */
int metrics_check(const char *path);

/* Replaces the file atomically. This can block. */
int metrics_write(const char *path, const struct snapshot_totals *totals, bool ended);
