/*
 * Says when a job that runs again after a stop stays far smaller than its stopped attempt, and
 * either lasts much longer or fails. It has probably met something that the stop has left behind.
 */
#pragma once

#include <sys/queue.h>

#include "engine/job_map.h"
#include "engine/trace_format.h"

struct repeated_job;

/* All zeros is empty. */
LIST_HEAD(lock_hints, repeated_job);

/* Call for every record, while its job is still in the job map. */
void lock_hints_note(struct lock_hints *hints, const struct record *record, uint64_t now_ns,
		     const struct job_map *job_map);
void lock_hints_free(struct lock_hints *hints);
