/* Describes an attempt of a batch's job to the reaper that will start it. */
#pragma once

#include "batch/batch.h"

/* Begins the job's next attempt: gives it new spool files and a new draft. id is the policy's. */
int batch_name_files(const struct batch *batch, struct batch_job *job, uint64_t id);

int batch_fill_launch(const struct batch *batch, const struct batch_job *job,
		      struct launch *launch);

/* Refuses the batch if an item that is known now cannot stay text in the command. Logs that. */
int batch_check_items(struct batch *batch);
