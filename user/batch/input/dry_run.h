/* --dry-run: prints each job's command, and runs nothing. */
#pragma once

#include "batch/input/queue.h"

/* Logs its errors. */
int dry_run(struct queue *queue);
