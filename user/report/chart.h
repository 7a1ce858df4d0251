/* The drawings of the page, as inline SVG. Their colours come from the page's style sheet. */
#pragma once

#include "report/report.h"

/* Memory against the budget, the holds, and the attempts of each slot, over one axis of time. */
int chart_write_run(const struct past_run *run, FILE *out);

/* Full slots hold nothing back, unless there are CPUs to spare. */
bool chart_shows_bottleneck(const struct past_run *run, enum bottleneck bottleneck);

/* Each job's time against a predictor. */
void chart_write_scatter(const struct report *report, enum predictor predictor, FILE *out);

/* Text that is already printable, made safe for an element's content or a quoted attribute. */
void chart_write_escaped(const char *text, FILE *out);

/* The text is our own, and is not escaped. */
void chart_label(FILE *out, const char *class, double x, double y, const char *text);
