/* Descriptions that the text, JSON and HTML forms of a report share. */
#pragma once

#include "report/report.h"

extern const char *const batch_state_names[];
extern const char *const bottleneck_labels[BOTTLENECKS];
extern const char *const predictor_labels[PREDICTORS];

/* This is the only function here that returns a user's text. */
const char *describe_command(const struct past_run *run);

/* A notice that the batch has not finished. Empty if it has. */
struct phrase describe_state(const struct report *report);

struct phrase describe_settings(const struct report *report);
struct phrase describe_needs(const struct report *report); /* may be empty */
struct phrase describe_underuse(const struct report *report);
struct phrase describe_cost(const struct finding *finding);
struct phrase describe_change(const struct whatif *whatif);
struct phrase describe_gain(const struct report *report, const struct whatif *whatif);
struct phrase describe_fit(const struct report_stats *stats, enum predictor predictor);

/* For example "done" or "stopped (cap)". */
struct phrase describe_ending(const struct past_attempt *attempt);

/* A name such as "shard 2, run 1", and the run's start in local time. */
struct phrase describe_run(const struct past_run *run);
struct phrase describe_start(const struct past_run *run);
