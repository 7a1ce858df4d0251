/* Keeps a batch from writing over its own inputs. */
#pragma once

#include "batch/batch.h"
#include "cli/settings.h"

/*
 * Refuses a file for --joblog, --summary, --record or --metrics that is also an input, or that two
 * of them name. Then lists the run's own files in the result writer, for --output. Logs its errors.
 */
int overlap_check(const struct settings *settings, struct batch *batch);
