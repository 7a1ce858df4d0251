/* The charts of the HTML report, as inline SVG. Their colours come from the page's style sheet. */
#pragma once

#include "report/report.h"

/* Draws the usage and budget, the bottlenecks, and each slot's attempts, on one time axis. */
int chart_write_run(const struct past_run *run, FILE *out);

/* Having all slots busy is shown as a bottleneck only if there are more CPUs than slots. */
bool chart_shows_bottleneck(const struct past_run *run, enum bottleneck bottleneck);

/* Plots each job's time against a predictor. */
void chart_write_scatter(const struct report *report, enum predictor predictor, FILE *out);

/* Escapes printable text for use as HTML content or in a quoted attribute. */
void chart_write_escaped(const char *text, FILE *out);

/* Does not escape text, so never pass it a user's text. */
void chart_label(FILE *out, const char *class, double x, double y, const char *text);
