/*
 * The runner's side of the units, which are single processes of the root: submits each that the
 * sensor finds, carries out the policy's actions on it, and reports its end. A unit has no reaper.
 * It keeps its slot for as long as its process lives, also while it is rewound and queued.
 */
#pragma once

#include "engine/runner.h"
#include "host/process.h"

struct units;

/* Call after sensor_start(). */
int units_open(struct runner *runner, struct units **units);

/* Lets every rewound process run. units may be NULL, here and below. */
void units_close(struct units *units);

/* Returns whether the action was for a unit. */
bool units_carry_out(struct units *units, const struct action *action);

/* Call from the loop, between the policy's steps. Returns whether it has reported anything. */
bool units_report(struct units *units);

/* Call at each poll. Notes CPU times, and reports the paused units that have been sent a signal to
 * end. */
void units_poll(struct units *units);

/* These return NULL, or 0, if the job is no unit. */
const struct runner_unit *units_find(const struct units *units, uint64_t job);
pid_t units_pid(const struct units *units, uint64_t job);
