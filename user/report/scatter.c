/* The scatter plot: one dot for each finished job. Jobs that fall in the same cell share a dot. */
#include "base/units.h"
#include "report/chart.h"
#include "report/describe.h"

#define COLUMNS 80
#define ROWS 36
#define CELL 3
#define LEFT 56
#define TOP 10
#define BOTTOM (TOP + ROWS * CELL)
#define RIGHT (LEFT + COLUMNS * CELL)

struct scatter {
	enum predictor predictor;
	uint64_t most, longest_ns;
	bool taken[COLUMNS + 1][ROWS + 1];
};

static bool scatter_has(const struct scatter *scatter, const struct past_attempt *attempt)
{
	return attempt->reason == REASON_DONE &&
	       report_predictor_value(attempt, scatter->predictor) != UINT64_MAX;
}

static void scatter_measure(struct scatter *scatter, const struct past_run *run)
{
	for_each_attempt(attempt, run) {
		if (!scatter_has(scatter, attempt))
			continue;

		scatter->most =
			MAX(scatter->most, report_predictor_value(attempt, scatter->predictor));
		scatter->longest_ns = MAX(scatter->longest_ns, attempt->duration_ns);
	}
}

static void scatter_write_dots(struct scatter *scatter, const struct past_run *run, FILE *out)
{
	for_each_attempt(attempt, run) {
		uint64_t value = report_predictor_value(attempt, scatter->predictor);
		long column, row;

		if (!scatter_has(scatter, attempt))
			continue;

		column = lround(COLUMNS * report_ratio(value, scatter->most));
		row = lround(ROWS * report_ratio(attempt->duration_ns, scatter->longest_ns));
		if (!scatter->taken[column][row])
			fprintf(out, "M%ld %ldh0", LEFT + column * CELL, BOTTOM - row * CELL);
		scatter->taken[column][row] = true;
	}
}

void chart_write_scatter(const struct report *report, enum predictor predictor, FILE *out)
{
	struct scatter scatter = { .predictor = predictor };

	for_each_run(run, &report->runs)
		scatter_measure(&scatter, run);

	fprintf(out,
		"<svg viewBox='0 0 %d %d' role='img' aria-label='Time against %s'>"
		"<path class='axis' d='M%d %dV%dH%d'/><path class='dots' d='",
		RIGHT + TOP, BOTTOM + 24, predictor_labels[predictor], LEFT, TOP, BOTTOM, RIGHT);
	for_each_run(run, &report->runs)
		scatter_write_dots(&scatter, run, out);

	fputs("'/>\n", out);
	chart_label(out, "end", LEFT - 8, TOP + 4, DURATION(scatter.longest_ns));
	chart_label(out, "end", LEFT - 8, BOTTOM + 12, "0");
	if (predictor == PREDICTOR_ITEMS)
		fprintf(out, "<text class='end' x='%d' y='%d'>%.0f items</text>", RIGHT,
			BOTTOM + 18, (double)scatter.most);
	else
		chart_label(out, "end", RIGHT, BOTTOM + 18, SIZE(scatter.most));
	fputs("</svg>\n", out);
}
