/*
 * Logs a pause or a hold only once it has lasted a while, and then also logs its end. Most last a
 * few milliseconds and would bury the lines that matter. With --verbose this does nothing, because
 * every action is logged at once.
 */
#pragma once

#include <systemd/sd-event.h>

#include "engine/job_map.h"
#include "engine/policy/policy.h"

struct delayed_log;

/* Borrows its arguments until delayed_log_free(). */
int delayed_log_new(sd_event *loop, const struct policy *policy, uint64_t delay_ns,
		    const struct job_map *job_map, struct delayed_log **log);
void delayed_log_free(struct delayed_log *log);

/* Call for every action, while its job is still in the job map. */
void delayed_log_note(struct delayed_log *log, const struct action *action);
