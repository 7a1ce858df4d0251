/* Stores a batch's attempts, items and failures in the journal. Every function logs its errors. */
#pragma once

#include "batch/input/job.h"
#include "state/records.h"

/*
 * These two leave the transaction open. If the attempt was the job's last, its items are stored
 * too, and they count as done if end->reason is REASON_DONE.
 */
int journal_records_add_attempt(struct journal *journal, const struct batch_job *job,
				const struct action *end, const char *tag, const char *real_path);
int journal_records_add_failure(struct journal *journal, const struct job_spec *job_spec,
				const struct batch_job *job, const struct action *end);

/* Undoes a recorded success whose result could not be published. */
int journal_records_retract(struct journal *journal, const struct batch_job *job,
			    const struct action *end);
