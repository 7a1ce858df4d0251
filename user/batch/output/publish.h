/* --output and --results: decides whether a job may put its result at its path. */
#pragma once

#include "batch/output/delivery.h"

/*
 * Claims the path in the journal, and sets delivery->real_path. Its folder must exist. If the job
 * may not publish there, it is failed instead. Returns only an error of the journal.
 */
int publish_claim(struct delivery *delivery, const char *path);

/* The same for the job's draft, which is first synced to disk. */
int publish_claim_draft(struct delivery *delivery);
