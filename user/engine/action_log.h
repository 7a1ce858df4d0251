/*
 * Keeps the log short. A pause or a hold is logged only once it has lasted a while, because most
 * last a few milliseconds. Of what only costs time, such as a stop of a job that will run again,
 * the first of each kind is logged and the others are not. With --verbose, every action is logged
 * at once.
 */
#pragma once

#include <systemd/sd-event.h>

#include "base/log.h"
#include "engine/job_map.h"
#include "engine/policy/policy.h"

struct action_log;

/* Borrows its arguments until action_log_free(). */
int action_log_new(sd_event *loop, const struct policy *policy, uint64_t delay_ns,
		   const struct job_map *job_map, struct action_log **log);
void action_log_free(struct action_log *log);

/* Call for every action, while its job is still in the job map. */
void action_log_note(struct action_log *log, enum log_level level, const struct action *action);
