#include "engine/summary.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/text.h"
#include "base/units.h"

/* To the millisecond. */
static double summary_seconds(uint64_t ns)
{
	return round((double)ns / (double)MS_NS) / 1000;
}

static uint64_t summary_unfinished(const struct policy_totals *totals)
{
	return totals->jobs - totals->done - totals->failed - totals->too_big;
}

static void summary_add_count(FILE *out, uint64_t count, const char *what)
{
	if (count)
		fprintf(out, ", %" PRIu64 " %s", count, what);
}

char *summary_line(const struct summary *summary)
{
	const struct policy_totals *totals = &summary->totals;
	int decimals = totals->cpu_ns < 20 * SECOND_NS;
	char *line = NULL;
	size_t size;
	FILE *out = open_memstream(&line, &size);

	if (!out)
		return NULL;

	if (totals->jobs || !totals->units)
		fprintf(out, "%" PRIu64 " %s%s: %" PRIu64 " done", totals->jobs,
			summary->job_noun ?: "job", text_plural(totals->jobs), totals->done);
	summary_add_count(out, totals->failed,
			  summary->errors_are_ignored ? "with an error that the build ignored" :
							"failed");
	summary_add_count(out, totals->too_big, "too big");
	summary_add_count(out, summary_unfinished(totals), "unfinished");
	if (totals->units)
		fprintf(out, "%s%" PRIu64 " large process%s", totals->jobs ? "; " : "",
			totals->units, totals->units == 1 ? "" : "es");
	if (summary->skipped)
		fprintf(out, ", after %" PRIu64 " item%s done earlier", summary->skipped,
			text_plural(summary->skipped));
	fprintf(out, ". %s; peak %s", DURATION(totals->wall_ns),
		PART(totals->peak_bytes, summary->budget_bytes));

	if (totals->stops)
		fprintf(out, "; %" PRIu64 " stop%s cost %.*f of %.*f CPU-s", totals->stops,
			text_plural(totals->stops), decimals, summary_seconds(totals->lost_cpu_ns),
			decimals, summary_seconds(totals->cpu_ns));
	if (totals->page_outs)
		fprintf(out, "; %" PRIu64 " page-out%s moved %s", totals->page_outs,
			text_plural(totals->page_outs), SIZE(totals->paged_out_bytes));
	if (summary->was_cancelled)
		fputs(". The build was cancelled", out);
	if (summary->failures_command && totals->failed + totals->too_big)
		fprintf(out, ". See: %s", summary->failures_command);
	return text_close(out, &line);
}

char *summary_needs(const struct summary *summary, uint64_t slots)
{
	char width[32] = "";

	if (summary->needs.is_lower_bound)
		return text_format("more than %s to finish", SIZE(summary->needs.min_budget_bytes));

	/* Units take no slot. */
	if (summary->totals.jobs)
		snprintf(width, sizeof(width), " at -j %" PRIu64, slots);
	return text_format("%s to finish, and %s for nothing to wait%s",
			   SIZE(summary->needs.min_budget_bytes),
			   SIZE(summary->needs.full_speed_budget_bytes), width);
}

int summary_write_json(const struct summary *summary, int exit_status, FILE *out)
{
	const struct policy_totals *totals = &summary->totals;
	const struct {
		const char *key;
		json_t *value;
	} fields[] = {
		{ "jobs", json_integer((json_int_t)totals->jobs) },
		{ "done", json_integer((json_int_t)totals->done) },
		{ "failed", json_integer((json_int_t)totals->failed) },
		{ "too_big", json_integer((json_int_t)totals->too_big) },
		{ "unfinished", json_integer((json_int_t)summary_unfinished(totals)) },
		{ "skipped", json_integer((json_int_t)summary->skipped) },
		{ "stops", json_integer((json_int_t)totals->stops) },
		{ "units", json_integer((json_int_t)totals->units) },
		{ "rewinds", json_integer((json_int_t)totals->rewinds) },
		{ "page_outs", json_integer((json_int_t)totals->page_outs) },
		{ "paged_out_bytes", json_integer((json_int_t)totals->paged_out_bytes) },
		{ "sensor", json_string(summary->sensor) },
		{ "cgroups", json_boolean(summary->has_cgroups) },
		{ "budget_bytes", json_integer((json_int_t)summary->budget_bytes) },
		{ "peak_bytes", json_integer((json_int_t)totals->peak_bytes) },
		{ "wall_s", json_real(summary_seconds(totals->wall_ns)) },
		{ "cpu_s", json_real(summary_seconds(totals->cpu_ns)) },
		{ "lost_cpu_s", json_real(summary_seconds(totals->lost_cpu_ns)) },
		{ "brake", json_string(summary->brake ?: "parking") },
		{ "parks", json_integer((json_int_t)summary->brakes.parks) },
		{ "freezes", json_integer((json_int_t)summary->brakes.freezes) },
		{ "suspensions", json_integer((json_int_t)summary->brakes.suspensions) },
		{ "disturbed", json_integer((json_int_t)totals->disturbed) },
		{ "samples_dropped", json_integer((json_int_t)summary->losses.samples) },
		{ "alarms_dropped", json_integer((json_int_t)summary->losses.alarms) },
	};
	json_auto_t *object = json_object();
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		failed |= json_object_set_new(object, fields[i].key, fields[i].value);

	if (exit_status >= 0)
		failed |= json_object_set_new(object, "exit_status", json_integer(exit_status));
	if (summary->bound_ns)
		failed |= json_object_set_new(object, "bound_s",
					      json_real(summary_seconds(summary->bound_ns)));

	if (failed || json_dumpf(object, out, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) ||
	    fputc('\n', out) < 0 || fflush(out))
		return last_error();

	return 0;
}
