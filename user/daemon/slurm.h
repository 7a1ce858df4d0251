/* Puts a Slurm job that the daemon has stopped back in the queue. */
#pragma once

#include "base/util.h"

/* Not once Slurm has restarted it `most` times, on whichever nodes. It waits for Slurm. Logs. */
void slurm_requeue(uint64_t job, uint64_t most);
