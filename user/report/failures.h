/* The failed jobs of a batch, for `highwater failures` and for the report. */
#pragma once

#include <jansson.h>

#include "report/report.h"

#define for_each_failure(it, run)                             \
	for (const struct past_failure *it = (run)->failures; \
	     it < (run)->failures + (run)->failure_count; it++)

/* The report names at most this many. */
#define FAILURES_NAMED 5

uint64_t failures_count(const struct report *report);

/* Returns the failure with this index, counted through all runs, or NULL. */
const struct past_failure *failures_at(const struct report *report, uint64_t index);

/*
 * For example "exit status 3" or "timed out". The result lasts as long as the failure and phrase.
 */
const char *failures_cause(const struct past_failure *failure, struct phrase *phrase);

/*
 * The last line of its stderr, or "". A compiler's last error counts, and not the notes after it.
 */
const char *failures_last_line(const struct past_failure *failure);

/* At most `most` failures, as a JSON array. */
json_t *failures_json(const struct report *report, uint64_t most);

/* These fail only when out of memory. The caller checks the stream for errors. */
int failures_write_table(const struct report *report, enum table_style style, FILE *out);
int failures_write_text(const struct report *report, FILE *out);
int failures_write_json(const struct report *report, FILE *out);
