/* The words that the text, the JSON and the page of a report share. */
#pragma once

#include "report/report.h"

extern const char *const batch_state_names[];
extern const char *const limiter_labels[LIMITERS];
extern const char *const predictor_labels[PREDICTORS];

/* Unlike the rest, this is the user's text. */
const char *words_command(const struct past_run *run);

/* What it means for the report that the batch has not finished. Empty if it has. */
struct phrase words_state(const struct report *report);

struct phrase words_settings(const struct report *report);
struct phrase words_few(const struct report *report);
struct phrase words_cost(const struct finding *finding);
struct phrase words_change(const struct whatif *whatif);
struct phrase words_gain(const struct report *report, const struct whatif *whatif);
struct phrase words_fit(const struct tally *tally, enum predictor predictor);

/* "done", "stopped (cap)" */
struct phrase words_ending(const struct past_attempt *attempt);

/* "shard 2, run 1", and when that began by the local clock. */
struct phrase words_run(const struct past_run *run);
struct phrase words_start(const struct past_run *run);
