/* Puts a Slurm job that the daemon has stopped back in the queue. */
#pragma once

#include "base/util.h"

/*
 * `job` is from names_slurm_job(). It is not requeued if Slurm has restarted it `most` times, on
 * any nodes. This waits for Slurm, and logs the result.
 */
void slurm_requeue(const char *job, uint64_t most);
