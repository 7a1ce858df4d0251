#include "report/chart.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "report/describe.h"

/* Sizes are in SVG units, which equal pixels when the page has its full width. */
#define WIDTH 1000.0
#define LEFT 76.0
#define RIGHT 984.0
#define MEMORY_TOP 12.0
#define MEMORY_BOTTOM 172.0
#define HOLD_TOP 184.0
#define HOLD_HEIGHT 12.0
#define LANES_TOP 208.0
#define LANES_MAX_HEIGHT 320.0
#define LANE_MAX_HEIGHT 20.0
#define AXIS_HEIGHT 26.0
#define NAME_MIN_WIDTH 56.0

/*
 * Neighbouring attempts that are narrower than this, and ended the same way, are drawn as one bar.
 * That bounds the size of the page, however many jobs there are.
 */
#define BAR_MIN_WIDTH 3.0

enum ending {
	ENDING_DONE,
	ENDING_INTERRUPTED,
	ENDING_FAILED,
	ENDING_STOPPED,
	ENDINGS,
};

static const char *const ending_names[ENDINGS] = { "done", "interrupted", "failed", "stopped" };

struct chart {
	const struct past_run *run;
	FILE *out;
	uint64_t top_bytes;
	uint64_t lanes;
	double lane_height, bottom;
};

/* One or more consecutive attempts in one slot. */
struct bar {
	const struct past_attempt *first;
	uint64_t count, until_ns;
};

void chart_write_escaped(const char *text, FILE *out)
{
	for (; *text; text++) {
		if (strchr("&<>\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
}

static double chart_x(const struct chart *chart, uint64_t time_ns)
{
	return LEFT + (RIGHT - LEFT) * fmin(report_ratio(time_ns, chart->run->wall_ns), 1);
}

static double chart_y(const struct chart *chart, uint64_t bytes)
{
	return MEMORY_BOTTOM -
	       (MEMORY_BOTTOM - MEMORY_TOP) * fmin(report_ratio(bytes, chart->top_bytes), 1);
}

void chart_label(FILE *out, const char *class, double x, double y, const char *text)
{
	fprintf(out, "<text class='%s' x='%.1f' y='%.1f'>%s</text>\n", class, x, y, text);
}

/* Leaves the element open, so that the caller can add a title. */
static void chart_open_box(const struct chart *chart, const char *class, struct interval time,
			   double y, double height)
{
	double x = chart_x(chart, time.from_ns);

	fprintf(chart->out, "<rect class='%s' x='%.1f' y='%.2f' width='%.1f' height='%.2f'>", class,
		x, y, fmax(chart_x(chart, time.until_ns) - x, 1), height);
}

/* Rounds up to 1, 2 or 5 times a power of ten. */
static double chart_round_step(double least)
{
	double power = pow(10, floor(log10(least)));

	return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void chart_write_time_axis(const struct chart *chart)
{
	static const struct {
		uint64_t ns, from_ns;
		const char *name;
	} units[] = { { 3600 * SECOND_NS, 18000 * SECOND_NS, "h" },
		      { 60 * SECOND_NS, 600 * SECOND_NS, "min" },
		      { SECOND_NS, SECOND_NS, "s" },
		      { MS_NS, 0, "ms" } };
	const uint64_t wall_ns = chart->run->wall_ns;
	size_t i = 0;
	double length, step;

	while (wall_ns < units[i].from_ns)
		i++;

	length = report_ratio(wall_ns, units[i].ns);
	step = chart_round_step(length / 10);
	for (int tick = 0; tick * step <= length; tick++) {
		double x = LEFT + (RIGHT - LEFT) * tick * step / length;

		fprintf(chart->out,
			"<path class='grid' d='M%.1f %gV%.1f'/><text class='middle' x='%.1f' y='%.1f'>%g %s</text>\n",
			x, MEMORY_TOP, chart->bottom + 4, x, chart->bottom + 18, tick * step,
			units[i].name);
	}
}

static void chart_write_memory_axis(const struct chart *chart)
{
	double unit = pow(KIB, floor(log2((double)chart->top_bytes / 2) / 10));
	uint64_t step_bytes =
		(uint64_t)(unit * chart_round_step((double)chart->top_bytes / unit / 5));

	for (uint64_t bytes = 0; bytes <= chart->top_bytes; bytes += step_bytes) {
		fprintf(chart->out, "<path class='grid' d='M%g %.1fH%g'/>", LEFT,
			chart_y(chart, bytes), RIGHT);
		chart_label(chart->out, "end", LEFT - 8, chart_y(chart, bytes) + 4,
			    bytes ? SIZE(bytes) : "0");
	}
}

static void chart_write_memory(const struct chart *chart)
{
	const struct past_run *run = chart->run;
	uint64_t budget_bytes = run->info.config.budget_bytes;

	fprintf(chart->out, "<path class='usage' d='M%g %g", LEFT, MEMORY_BOTTOM);
	for (size_t i = 0; i < run->span_count; i++)
		fprintf(chart->out, "V%.1fH%.1f", chart_y(chart, run->spans[i].peak_bytes),
			chart_x(chart, run->spans[i].until_ns));
	fprintf(chart->out, "V%gZ'/>\n<path class='line' d='", MEMORY_BOTTOM);

	for (size_t i = 0; i < run->span_count; i++) {
		const struct span *span = &run->spans[i];

		if (span->budget_bytes <= chart->top_bytes)
			fprintf(chart->out, "%c%.1f %.1fH%.1f",
				i && span[-1].budget_bytes <= chart->top_bytes ? 'L' : 'M',
				chart_x(chart, i ? span[-1].until_ns : 0),
				chart_y(chart, span->budget_bytes), chart_x(chart, span->until_ns));
	}
	fputs("'/>\n", chart->out);

	if (budget_bytes > chart->top_bytes)
		fprintf(chart->out,
			"<text class='end above' x='%g' y='%g'>the budget of %s is far above</text>\n",
			RIGHT - 4, MEMORY_TOP + 12, SIZE(budget_bytes));
}

static void chart_write_holds(const struct chart *chart)
{
	const struct past_run *run = chart->run;
	uint64_t from_ns = 0;

	chart_label(chart->out, "end", LEFT - 8, HOLD_TOP + 10, "waiting");
	for (size_t i = 0; i < run->span_count; i++) {
		const struct span *span = &run->spans[i];

		if (i + 1 < run->span_count && span[1].bottleneck == span->bottleneck)
			continue;

		if (chart_shows_bottleneck(run, span->bottleneck)) {
			chart_open_box(chart, bottleneck_names[span->bottleneck],
				       (struct interval){ from_ns, span->until_ns }, HOLD_TOP,
				       HOLD_HEIGHT);
			fprintf(chart->out, "<title>%s for %s</title></rect>\n",
				DURATION(span->until_ns - from_ns),
				bottleneck_labels[span->bottleneck]);
		}
		from_ns = span->until_ns;
	}
}

bool chart_shows_bottleneck(const struct past_run *run, enum bottleneck bottleneck)
{
	return bottleneck == BOTTLENECK_SLOTS ? run->info.config.slots < run->info.cpus :
						bottleneck != BOTTLENECK_NONE;
}

static enum ending chart_ending(const struct past_attempt *attempt)
{
	if (attempt->reason == REASON_DONE)
		return ENDING_DONE;
	if (attempt->reason == REASON_INTERRUPT)
		return ENDING_INTERRUPTED;

	return reason_is_stop(attempt->reason) ? ENDING_STOPPED : ENDING_FAILED;
}

static double chart_lane_y(const struct chart *chart, const struct past_attempt *attempt)
{
	return LANES_TOP + (double)attempt->slot * chart->lane_height;
}

static double chart_bar_height(const struct chart *chart)
{
	return chart->lane_height * (chart->lane_height < 3 ? 1 : 0.85);
}

static double chart_width(const struct chart *chart, struct interval time)
{
	return chart_x(chart, time.until_ns) - chart_x(chart, time.from_ns);
}

static void chart_write_bar(const struct chart *chart, const struct bar *bar)
{
	const struct past_attempt *attempt = bar->first;
	struct interval time = { attempt->time.from_ns, bar->until_ns };
	const char *ending = ending_names[chart_ending(attempt)];
	uint64_t pixel_ns = (uint64_t)((double)chart->run->wall_ns / (RIGHT - LEFT));
	bool narrow = bar->count > 1 || chart_width(chart, time) < BAR_MIN_WIDTH;
	FILE *out = chart->out;

	/* Leave a small gap between attempts, so that they do not look like one. */
	if (!narrow)
		time.until_ns -= pixel_ns;

	/* Keep an unsuccessful attempt visible, however short it was. */
	if (narrow && attempt->reason != REASON_DONE)
		time.from_ns = saturating_sub(time.until_ns,
					      MAX(time.until_ns - time.from_ns, 3 * pixel_ns));

	chart_open_box(chart, narrow && attempt->reason == REASON_DONE ? "short" : ending, time,
		       chart_lane_y(chart, attempt), chart_bar_height(chart));
	if (bar->count > 1) {
		fprintf(out, "<title>%" PRIu64 " short attempts, %s</title></rect>\n", bar->count,
			ending);
		return;
	}

	fputs("<title>", out);
	chart_write_escaped(attempt->name, out);
	fprintf(out, ": %s, peak %s, %s</title></rect>\n", DURATION(attempt->duration_ns),
		SIZE(attempt->peak_bytes), describe_ending(attempt).text);
}

static void chart_write_bars(const struct chart *chart, const struct past_attempt **attempts,
			     enum ending ending)
{
	double min_width = fmax(BAR_MIN_WIDTH, BAR_MIN_WIDTH * 2 / chart->lane_height);
	struct bar bar = { 0 };
	bool open = false;

	for (size_t i = 0; i < chart->run->attempt_count; i++) {
		const struct past_attempt *attempt = attempts[i];
		bool narrow = chart_width(chart, attempt->time) < min_width;

		if (chart_ending(attempt) != ending)
			continue;

		if (open && narrow && attempt->slot == bar.first->slot &&
		    chart_width(chart, (struct interval){ bar.until_ns, attempt->time.from_ns }) <
			    1) {
			bar.count++;
			bar.until_ns = attempt->time.until_ns;
			continue;
		}

		if (bar.count)
			chart_write_bar(chart, &bar);
		bar = (struct bar){ attempt, 1, attempt->time.until_ns };
		open = narrow;
	}
	if (bar.count)
		chart_write_bar(chart, &bar);
}

/* Draws an attempt's pauses over its bar, and its name if there is room. */
static void chart_write_details(const struct chart *chart, const struct past_attempt *attempt)
{
	double width = chart_width(chart, attempt->time), y = chart_lane_y(chart, attempt);

	for (size_t i = 0; width >= BAR_MIN_WIDTH && i < attempt->pause_count; i++) {
		struct interval pause = attempt->pauses[i];

		chart_open_box(chart, "paused", pause, y, chart_bar_height(chart));
		fprintf(chart->out, "<title>paused for %s</title></rect>\n",
			DURATION(saturating_sub(pause.until_ns, pause.from_ns)));
	}

	if (chart->lane_height < LANE_MAX_HEIGHT * 0.75 || width < NAME_MIN_WIDTH)
		return;

	/* A nested svg element clips the name at the end of the bar. */
	fprintf(chart->out,
		"<svg x='%.1f' y='%.1f' width='%.1f' height='%.1f'><text class='name' x='4' y='%.1f'>",
		chart_x(chart, attempt->time.from_ns), y, width - 4, chart->lane_height,
		chart_bar_height(chart) / 2 + 4);
	chart_write_escaped(attempt->name, chart->out);
	fputs("</text></svg>\n", chart->out);
}

static int chart_compare(const void *a, const void *b)
{
	const struct past_attempt *first = *(const void *const *)a,
				  *second = *(const void *const *)b;

	if (first->slot != second->slot)
		return first->slot < second->slot ? -1 : 1;

	return (first->time.from_ns > second->time.from_ns) -
	       (first->time.from_ns < second->time.from_ns);
}

static int chart_write_lanes(const struct chart *chart)
{
	const struct past_run *run = chart->run;
	AUTO_FREE const struct past_attempt **attempts =
		calloc(run->attempt_count + 1, sizeof(void *));
	uint64_t step = (uint64_t)chart_round_step(fmax(14 / chart->lane_height, 1));

	if (!attempts)
		return -ENOMEM;

	for (size_t i = 0; i < run->attempt_count; i++)
		attempts[i] = &run->attempts[i];
	qsort(attempts, run->attempt_count, sizeof(void *), chart_compare);

	/* Draw the rarer endings last, so that the common ones do not cover them. */
	for (enum ending ending = 0; ending < ENDINGS; ending++)
		chart_write_bars(chart, attempts, ending);
	for_each_attempt(attempt, run)
		chart_write_details(chart, attempt);

	for (uint64_t slot = step; slot <= chart->lanes; slot += step)
		fprintf(chart->out, "<text class='end' x='%g' y='%.1f'>slot %" PRIu64 "</text>\n",
			LEFT - 8, LANES_TOP + ((double)slot - 0.575) * chart->lane_height + 4,
			slot);
	return 0;
}

int chart_write_run(const struct past_run *run, FILE *out)
{
	uint64_t peak_bytes = MIN(MAX(report_run_totals(run).peak_bytes, MIB), UNITS_MAX_BYTES);
	uint64_t budget_bytes = run->info.config.budget_bytes;
	struct chart chart = { .run = run, .out = out };
	int err;

	/*
	 * If the budget is far above the peak, scale to the peak, or the usage would be a flat
	 * line.
	 */
	chart.top_bytes = budget_bytes / 8 > peak_bytes ? peak_bytes + peak_bytes / 5 :
							  MAX(peak_bytes, budget_bytes);
	chart.top_bytes += chart.top_bytes / 20;
	for_each_attempt(attempt, run)
		chart.lanes = MAX(chart.lanes, attempt->slot + 1);
	chart.lane_height = fmin(LANES_MAX_HEIGHT / (double)MAX(chart.lanes, 1), LANE_MAX_HEIGHT);
	chart.bottom = LANES_TOP + (double)chart.lanes * chart.lane_height;

	fprintf(out,
		"<svg viewBox='0 0 %g %.0f' role='img' aria-label='Memory and attempts over time'>\n",
		WIDTH, chart.bottom + AXIS_HEIGHT);
	chart_write_time_axis(&chart);
	chart_write_memory_axis(&chart);
	chart_write_memory(&chart);
	chart_write_holds(&chart);
	err = chart_write_lanes(&chart);
	fputs("</svg>\n", out);
	return err;
}
