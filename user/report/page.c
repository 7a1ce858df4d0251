/*
 * The report as one HTML page. It has no script and loads nothing, which its CSP header enforces.
 */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "report/chart.h"
#include "report/describe.h"
#include "report/failures.h"

#define MAX_CHARTS 12
#define MAX_LISTED 10
#define FEW_ATTEMPTS 50

/* The colours contrast blue with orange, and not green with red, for colour-blind readers. */
static const char head[] =
	"<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
	"<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<meta name='viewport' content='width=device-width'>\n<style>\n"
	":root { color-scheme: light dark; --ink: #1c2430; --dim: #5d6877; --rule: #e2e6eb; --paper: #fff }\n"
	"@media (prefers-color-scheme: dark) {\n"
	"  :root { --ink: #e4e8ee; --dim: #9ca7b5; --rule: #303844; --paper: #14181f } }\n"
	"body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);\n"
	"  max-width: 1000px; margin: 28px auto; padding: 0 20px }\n"
	"h1 { font: 600 20px/1.3 ui-monospace, monospace; margin: 0 0 4px; overflow-wrap: anywhere }\n"
	"h2 { font-size: 16px; margin: 28px 0 8px } h3 { font-size: 14px; margin: 14px 0 2px }\n"
	"p { margin: 4px 0 } small, th, .dim { color: var(--dim); font-size: 13px; font-weight: 400 }\n"
	".notice { border-left: 4px solid #e69f00; background: #e69f0020; padding: 8px 12px; margin: 12px 0 }\n"
	".tiles { display: flex; flex-wrap: wrap; gap: 8px 44px; margin: 16px 0 }\n"
	".tiles b { display: block; font-size: 22px; font-weight: 600 }\n"
	".trio { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 0 32px }\n"
	"table { border-collapse: collapse; width: 100% }\n"
	"td, th { text-align: left; vertical-align: top; padding: 5px 16px 5px 0; overflow-wrap: anywhere }\n"
	"td { border-top: 1px solid var(--rule) } .figure { white-space: nowrap; width: 1%; min-width: 70px }\n"
	".meter { height: 12px; margin-top: 5px; background: #0072b2 } .as-run { background: #a9b2bd }\n"
	".legend { margin-left: 7.6% } .legend span { margin-right: 14px; white-space: nowrap }\n"
	".legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px; background: var(--c) }\n"
	"text { font-size: 12px; fill: var(--dim) } .end { text-anchor: end } .middle { text-anchor: middle }\n"
	".name { fill: #fff; font-size: 11px; pointer-events: none } rect { fill: var(--c) }\n"
	"path { fill: none } .grid { stroke: var(--rule) } .axis { stroke: var(--dim) }\n"
	".dots { stroke: #0072b2; stroke-width: 5; stroke-linecap: round; opacity: .8 }\n"
	".usage { --c: #56b4e9; fill: var(--c); opacity: .75 }\n"
	".line { --c: var(--ink); stroke: var(--c); stroke-width: 1.5 }\n"
	".legend .line { height: 2px; vertical-align: middle } .above { fill: var(--ink) }\n"
	".done { --c: #0072b2 } .stopped { --c: #d55e00 } .failed { --c: #c2185b }\n"
	".short { --c: #a5c8e1 }\n"
	".interrupted { --c: #6c7683 } .paused { --c: #f0c93c } .budget { --c: #e69f00 }\n"
	".pressure { --c: #cc79a7 } .other_programs { --c: #7b5aa6 } .alone { --c: #9c6b30 }\n"
	".jobs { --c: #009e73 } .pacing { --c: #9fd6c2 } .input { --c: #4b5d73 } .tail { --c: #b8c0ca }\n"
	".paged_out { --c: #8c6d31 } .suspend { --c: var(--ink) }\n</style>\n";

static void page_write_tile(FILE *out, const char *figure, const char *label)
{
	fprintf(out, "<div><b>%s</b><small>%s</small></div>\n", figure, label);
}

static void page_write_count(FILE *out, uint64_t count, const char *label)
{
	if (count)
		fprintf(out, "<div><b>%" PRIu64 "</b><small>%s</small></div>\n", count, label);
}

static void page_write_totals(const struct report *report, FILE *out)
{
	const struct summary *summary = &report->stats.summary;
	const struct policy_totals *totals = &summary->totals;

	fprintf(out,
		"<div class='tiles'>\n<div><b>%" PRIu64 " of %" PRIu64
		"</b><small>jobs done</small></div>\n",
		totals->done, totals->jobs);
	page_write_count(out, totals->failed,
			 summary->errors_are_ignored ? "errors ignored" : "failed");
	page_write_count(out, totals->too_big, "too big");
	page_write_tile(out, DURATION(totals->wall_ns),
			report->stats.shards > 1 ? "in the slowest shard" : "wall time");
	page_write_tile(out, SIZE(totals->peak_bytes), "peak usage");
	page_write_tile(out, DURATION(totals->cpu_ns), "CPU time");
	page_write_count(out, totals->stops, totals->stops == 1 ? "stop" : "stops");
	if (totals->stops)
		page_write_tile(out, DURATION(totals->lost_cpu_ns), "CPU time lost to stops");
	fputs("</div>\n", out);
}

static void page_write_findings(const struct report *report, FILE *out)
{
	fputs("<h2>What slowed the batch or lost results, largest first</h2>\n<table>\n", out);
	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		fprintf(out,
			"<tr><td class='figure'><b>%s</b><td>%s.<br><span class='dim'>%s.</span>\n",
			describe_cost(finding).text, finding->description.text,
			finding->advice.text);
	}
	if (!report->finding_count)
		fputs("<tr><td>No setting cost the batch any significant time.\n", out);
	fputs("</table>\n", out);
}

static void page_write_key(FILE *out, const char *class, const char *label)
{
	fprintf(out, "<span><i class='%s'></i>%s</span>\n", class, label);
}

static void page_write_legend(const struct past_run *run, FILE *out)
{
	struct policy_totals totals = report_run_totals(run);
	bool shown[BOTTLENECKS] = { 0 };
	const char *heading = "<br>waiting for: ";

	fputs("<p class='legend dim'>", out);
	page_write_key(out, "usage", "usage");
	page_write_key(out, "line", "budget");
	page_write_key(out, "done", "done");
	if (run->attempt_count > FEW_ATTEMPTS)
		page_write_key(out, "short", "done, too short to draw separately");
	page_write_key(out, "paused", "paused");
	page_write_key(out, "stopped", "stopped for memory");
	page_write_key(out, "failed", "failed");
	if (run->cut_short && totals.jobs < run->attempt_count)
		page_write_key(out, "interrupted", "interrupted");

	for (size_t i = 0; i < run->span_count; i++) {
		enum bottleneck bottleneck = run->spans[i].bottleneck;

		if (shown[bottleneck] || !chart_shows_bottleneck(run, bottleneck))
			continue;

		shown[bottleneck] = true;
		fputs(TAKE(heading) ?: "", out);
		page_write_key(out, bottleneck_names[bottleneck], bottleneck_labels[bottleneck]);
	}
	fputs("</p>\n", out);
}

/* If there are more than MAX_CHARTS runs, only the longest are drawn. */
static bool page_should_draw(const struct report *report, const struct past_run *run)
{
	size_t longer = 0;

	for_each_run(other, &report->runs) {
		if ((other->wall_ns > run->wall_ns ||
		     (other->wall_ns == run->wall_ns && other < run)) &&
		    ++longer == MAX_CHARTS)
			return false;
	}
	return run->wall_ns && (run->attempt_count || run->cut_short);
}

static int page_write_charts(const struct report *report, FILE *out)
{
	int err = 0;

	fprintf(out, "<h2>Memory and attempts over time</h2>\n<p>%s.</p>\n",
		describe_underuse(report).text);
	if (report->runs.count > MAX_CHARTS)
		fprintf(out, "<p class='dim'>Only the %d longest runs are drawn.</p>\n",
			MAX_CHARTS);

	for_each_run(run, &report->runs) {
		if (err || !page_should_draw(report, run))
			continue;

		if (report->runs.count > 1)
			fprintf(out, "<h3>%s</h3>\n", describe_run(run).text);
		err = chart_write_run(run, out);
		page_write_legend(run, out);
	}
	return err;
}

static void page_write_meter(FILE *out, const char *label, uint64_t ns, uint64_t longest_ns,
			     const char *class)
{
	fprintf(out,
		"<tr><td class='figure'>%s<td class='figure'><b>%s</b>"
		"<td style='width: 40%%'><div class='meter %s' style='width: %.1f%%'></div><td class='dim'>",
		label, DURATION(ns), class, 100 * report_ratio(ns, longest_ns));
}

static void page_write_whatifs(const struct report *report, FILE *out)
{
	uint64_t wall_ns = report->stats.summary.totals.wall_ns;
	uint64_t longest_ns;

	if (!report->whatif_count)
		return;

	longest_ns = MAX(wall_ns, report->whatifs[report->whatif_count - 1].wall_ns);
	fputs("<h2>What the same jobs would take, by simulation</h2>\n<table>\n", out);
	page_write_meter(out, "as it ran", wall_ns, longest_ns, "as-run");
	for (size_t i = 0; i < report->whatif_count; i++) {
		const struct whatif *whatif = &report->whatifs[i];

		page_write_meter(out, describe_change(whatif).text, whatif->wall_ns, longest_ns,
				 "");
		fprintf(out, "%s\n", describe_gain(report, whatif).text);
	}
	fputs("</table>\n", out);
}

static void page_write_predictors(const struct report *report, FILE *out)
{
	fputs("<h2>What predicts a job's time</h2>\n<div class='trio'>\n", out);
	for (enum predictor predictor = 0; predictor < PREDICTORS; predictor++) {
		fprintf(out, "<div><p>%s<br><small>%s</small></p>\n", predictor_labels[predictor],
			describe_fit(&report->stats, predictor).text);
		if (fit_is_known(&report->stats.fits[predictor]))
			chart_write_scatter(report, predictor, out);
		fputs("</div>\n", out);
	}
	fputs("</div>\n", out);
}

/* Attempts with no result rank first. Within each group, longer attempts rank higher. */
static bool page_ranks_above(const struct past_attempt *attempt, const struct past_attempt *other)
{
	if (!other || (attempt->reason == REASON_DONE) != (other->reason == REASON_DONE))
		return !other || other->reason == REASON_DONE;

	return attempt->duration_ns > other->duration_ns;
}

static void page_rank(const struct past_attempt **listed, const struct past_attempt *attempt)
{
	for (size_t i = 0; attempt && i < MAX_LISTED; i++) {
		const struct past_attempt *other = listed[i];

		if (page_ranks_above(attempt, other)) {
			listed[i] = attempt;
			attempt = other;
		}
	}
}

static void page_write_jobs(const struct report *report, FILE *out)
{
	const struct past_attempt *listed[MAX_LISTED] = { 0 };

	for_each_run(run, &report->runs) {
		bool final = report_ends_shard(report, run);

		for_each_attempt(attempt, run) {
			if (attempt->reason == REASON_DONE || (final && attempt->last))
				page_rank(listed, attempt);
		}
	}
	if (!listed[0])
		return;

	fprintf(out, "<h2>%s</h2>\n<table>\n<tr><th>Job<th>Items<th>Time<th>CPU<th>Peak<th>End\n",
		listed[0]->reason == REASON_DONE ? "The longest jobs" :
						   "Jobs with no result, and then the longest");
	for (size_t i = 0; i < MAX_LISTED && listed[i]; i++) {
		fputs("<tr><td>", out);
		chart_write_escaped(listed[i]->name, out);
		fprintf(out,
			"<td class='figure'>%" PRIu64 "<td class='figure'>%s<td class='figure'>%s"
			"<td class='figure'>%s<td class='figure'>%s\n",
			listed[i]->items, DURATION(listed[i]->duration_ns),
			DURATION(listed[i]->cpu_ns), SIZE(listed[i]->peak_bytes),
			describe_ending(listed[i]).text);
	}
	fputs("</table>\n", out);
}

static void page_write_runs(const struct report *report, FILE *out)
{
	fputs("<h2>Runs</h2>\n<table>\n<tr><th>Run<th>Host<th>Started<th>State<th>Time<th>Done<th>Stops<th>Peak\n",
	      out);
	for_each_run(run, &report->runs) {
		struct policy_totals totals = report_run_totals(run);

		fprintf(out, "<tr><td>%s<td>", describe_run(run).text);
		chart_write_escaped(run->host, out);
		fprintf(out, "<td>%s<td>%s<td>%s<td>%" PRIu64 "<td>%" PRIu64 "<td>%s\n",
			describe_start(run).text, batch_state_names[report_run_state(run)],
			DURATION(run->wall_ns), totals.done, totals.stops,
			PART(totals.peak_bytes, run->info.config.budget_bytes));
	}
	fputs("</table>\n", out);
}

static void page_write_heading(const struct report *report, FILE *out)
{
	const char *title =
		report->longest_run ? describe_command(report->longest_run) : "highwater";
	struct phrase state = describe_state(report);

	fprintf(out, "%s<title>", head);
	chart_write_escaped(title, out);
	fputs("</title>\n<h1>", out);
	chart_write_escaped(title, out);
	fputs("</h1>\n", out);
	if (report->longest_run)
		fprintf(out, "<p class='dim'>%s</p>\n", describe_settings(report).text);
	if (*state.text)
		fprintf(out, "<p class='notice'>%s</p>\n", state.text);
}

int report_write_html(const struct report *report, FILE *out)
{
	int err;

	page_write_heading(report, out);
	if (!report->longest_run)
		return 0;

	page_write_totals(report, out);
	fprintf(out, "<p>%s</p>\n", describe_needs(report).text);
	err = failures_write_table(report, TABLE_HTML, out);
	page_write_findings(report, out);
	err = err				     ?:
		      page_write_charts(report, out) ?:
		      report_write_memory_tables(report, TABLE_HTML, out);
	page_write_whatifs(report, out);
	if (!report->stats.is_build)
		page_write_predictors(report, out);
	page_write_jobs(report, out);
	if (report->runs.count > 1)
		page_write_runs(report, out);
	return err;
}
