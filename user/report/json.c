/* The report as JSON. json_pack() fails on a NULL member, so only the outermost call is checked. */
#include <inttypes.h>
#include <jansson.h>

#include "base/text.h"
#include "report/describe.h"
#include "report/failures.h"

#define COUNT(number) ((json_int_t)(number))

static const char *const change_names[] = {
	[CHANGE_BUDGET] = "budget",
	[CHANGE_JOBS] = "jobs",
	[CHANGE_NO_CAP] = "no_cap",
	[CHANGE_LONGEST_FIRST] = "longest_first",
};

/* Rounds to microseconds, because an item can take less than a millisecond. */
static double report_seconds(uint64_t ns)
{
	return round(report_ratio(ns, US_NS)) / 1e6;
}

static double report_rounded(double fraction)
{
	return round(fraction * 1000) / 1000;
}

static json_t *report_finding(const struct report *report, size_t i)
{
	const struct finding *finding = &report->findings[i];

	return json_pack("{ss sI sf ss? ss ss}", "cause", finding->cause, "lost_jobs",
			 COUNT(finding->lost_jobs), "cost_s", report_seconds(finding->cost_ns),
			 "flag", finding->flag, "text", finding->description.text, "advice",
			 finding->advice.text);
}

static json_t *report_whatif(const struct report *report, size_t i)
{
	const struct whatif *whatif = &report->whatifs[i];

	return json_pack("{ss so sf ss?}", "change", change_names[whatif->change], "value",
			 whatif->value ? json_integer(COUNT(whatif->value)) : json_null(), "wall_s",
			 report_seconds(whatif->wall_ns), "caveat", whatif->caveat);
}

static json_t *report_run(const struct report *report, size_t i)
{
	const struct past_run *run = &report->runs.all[i];
	const struct policy_config *config = &run->info.config;
	struct policy_totals totals = report_run_totals(run);

	return json_pack(
		"{sI sI ss ss sI sf sI sI sI sI sI sI ss}", "shard", COUNT(run->shard.number),
		"run", COUNT(run->id), "state", batch_state_names[report_run_state(run)], "host",
		run->host, "started_at_s", COUNT(run->started_at_ns / SECOND_NS), "wall_s",
		report_seconds(run->wall_ns), "done", COUNT(totals.done), "stops",
		COUNT(totals.stops), "slots", COUNT(config->slots), "cpus", COUNT(run->info.cpus),
		"budget_bytes", COUNT(config->budget_bytes), "peak_bytes", COUNT(totals.peak_bytes),
		"sensor", config->has_brake ? "bpf" : "poll");
}

static json_t *report_hungry_step(const struct report *report, size_t i)
{
	const struct past_attempt *step = report->stats.hungriest[i];

	return json_pack("{ss sI sf}", "name", step->name, "peak_bytes", COUNT(step->peak_bytes),
			 "duration_s", report_seconds(step->duration_ns));
}

static json_t *report_machine(const struct report *report, size_t i)
{
	const struct whatif *machine = &report->machines[i];

	return json_pack(
		"{sI sI sI so ss?}", "cpus", COUNT(machine->cpus), "memory_bytes",
		COUNT(machine->memory_bytes), "budget_bytes", COUNT(machine->value), "wall_s",
		machine->change ? json_real(report_seconds(machine->wall_ns)) : json_null(),
		"caveat", machine->caveat);
}

static json_t *report_growth(const struct report *report, size_t i)
{
	const struct growth *growth = &report->comparison.all[i];

	return json_pack("{ss sI sI sf sb}", "name", growth->name, "before_bytes",
			 COUNT(growth->before_bytes), "peak_bytes", COUNT(growth->peak_bytes),
			 "percent", report_rounded(growth->percent), "is_new", growth->is_new);
}

static json_t *report_other(const struct report *report, size_t i)
{
	const struct past_run *run = &report->others.all[i];

	return json_pack("{so ss}", "key", json_sprintf("%016" PRIx64, run->key), "command",
			 run->command);
}

static json_t *report_list(const struct report *report, size_t count,
			   json_t *(*element)(const struct report *, size_t))
{
	json_auto_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		if (json_array_append_new(list, element(report, i)))
			return NULL;
	}
	return TAKE(list);
}

static json_t *report_sizing(const struct report *report)
{
	const struct needs *needs = &report->stats.summary.needs;

	return json_pack("{sI sI sb so}", "min_budget_bytes", COUNT(needs->min_budget_bytes),
			 "full_speed_budget_bytes", COUNT(needs->full_speed_budget_bytes),
			 "is_lower_bound", needs->is_lower_bound, "machines",
			 report_list(report, report->machine_count, report_machine));
}

static json_t *report_stops(const struct report *report)
{
	json_auto_t *list = json_array();

	for_each_run(run, &report->runs) {
		for_each_attempt(attempt, run) {
			if (reason_is_stop(attempt->reason) &&
			    json_array_append_new(
				    list, json_pack("{ss ss sf sf sI}", "name", attempt->name,
						    "reason", record_reason_name(attempt->reason),
						    "at_s", report_seconds(attempt->time.until_ns),
						    "lost_s", report_seconds(attempt->duration_ns),
						    "peak_bytes", COUNT(attempt->peak_bytes))))
				return NULL;
		}
	}
	return TAKE(list);
}

static json_t *report_underuse(const struct report_stats *stats)
{
	json_auto_t *object = json_pack(
		"{sf}", "all", report_rounded(report_ratio(stats->underused_ns, stats->run_ns)));

	for (enum bottleneck bottleneck = BOTTLENECK_SLOTS; bottleneck < BOTTLENECKS;
	     bottleneck++) {
		double part = report_ratio(stats->bottleneck_times[bottleneck].underused_ns,
					   stats->run_ns);

		if (json_object_set_new(object, bottleneck_names[bottleneck],
					json_real(report_rounded(part))))
			return NULL;
	}
	return TAKE(object);
}

static json_t *report_correlation(const struct fit *fit)
{
	return fit_is_known(fit) ? json_real(report_rounded(fit_correlation(fit))) : json_null();
}

static json_t *report_item_cost(const struct report_stats *stats, bool after_split)
{
	uint64_t ns = report_item_ns(stats, after_split);

	return ns ? json_real(report_seconds(ns)) : json_null();
}

static json_t *report_totals(const struct report_stats *stats)
{
	const struct policy_totals *totals = &stats->summary.totals;

	return json_pack(
		"{sI sI sI sI so sI sI sI sf sf sf}", "jobs", COUNT(totals->jobs), "done",
		COUNT(totals->done), "failed", COUNT(totals->failed), "too_big",
		COUNT(totals->too_big), "unfinished",
		stats->total_is_unknown ? json_null() : json_integer(COUNT(totals->queued)),
		"stops", COUNT(totals->stops), "budget_bytes", COUNT(stats->summary.budget_bytes),
		"peak_bytes", COUNT(totals->peak_bytes), "wall_s", report_seconds(totals->wall_ns),
		"cpu_s", report_seconds(totals->cpu_ns), "lost_cpu_s",
		report_seconds(totals->lost_cpu_ns));
}

int report_write_json(const struct report *report, FILE *out)
{
	const struct report_stats *stats = &report->stats;
	const struct past_run *main = report->longest_run;
	json_auto_t *object = json_pack(
		"{ss ss? sI so so so so s{so so} s{so so so} so so so so so so so so}", "state",
		batch_state_names[report->state], "command", main ? main->command : NULL, "shards",
		COUNT(main ? main->shard.count : 0), "totals", report_totals(stats), "findings",
		report_list(report, report->finding_count, report_finding), "what_if",
		report_list(report, report->whatif_count, report_whatif), "few_running",
		report_underuse(stats), "item_s", "after_split", report_item_cost(stats, true),
		"others", report_item_cost(stats, false), "time_correlation", "peak_memory",
		report_correlation(&stats->fits[PREDICTOR_PEAK]), "input_size",
		report_correlation(&stats->fits[PREDICTOR_INPUT]), "item_count",
		report_correlation(&stats->fits[PREDICTOR_ITEMS]), "runs",
		report_list(report, report->runs.count, report_run), "other_commands",
		report_list(report, report->others.count, report_other), "hungriest",
		report_list(report, stats->hungriest_count, report_hungry_step), "failures",
		failures_json(report, FAILURES_NAMED), "exit_status",
		main && main->outcome.is_known ? json_integer(COUNT(main->outcome.exit_status)) :
						 json_null(),
		"sizing", report_sizing(report), "stops", report_stops(report), "growth",
		report->comparison.all ?
			report_list(report, report->comparison.count, report_growth) :
			json_null());
	AUTO_FREE char *text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(12));

	if (!text)
		return -ENOMEM;

	fprintf(out, "%s\n", text);
	return 0;
}
