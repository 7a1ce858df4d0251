/* --output: decides whether a job that has succeeded may publish its draft. */
#pragma once

#include "runner/output/delivery.h"

/*
 * Syncs the draft, and claims its path in the journal. If the job may not publish, it is failed.
 * Returns only an error of the journal.
 */
int publish_claim(struct delivery *delivery);
