#include "report/describe.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"

#define STRONG_CORRELATION 0.7
#define SOME_CORRELATION 0.4

const char *const batch_state_names[] = {
	[BATCH_EMPTY] = "empty",     [BATCH_FINISHED] = "finished",
	[BATCH_PARTIAL] = "partial", [BATCH_INTERRUPTED] = "interrupted",
	[BATCH_RUNNING] = "running",
};

const char *const bottleneck_labels[BOTTLENECKS] = {
	[BOTTLENECK_SLOTS] = "a low -j",
	[BOTTLENECK_BUDGET] = "the budget",
	[BOTTLENECK_PRESSURE] = "pressure",
	[BOTTLENECK_OTHERS] = "other programs",
	[BOTTLENECK_ALONE] = "a job running alone",
	[BOTTLENECK_PACING] = "the first starts",
	[BOTTLENECK_INPUT] = "input or output",
	[BOTTLENECK_TAIL] = "the last jobs",
	[BOTTLENECK_SUSPEND] = "Ctrl-Z",
	[BOTTLENECK_PAGED_OUT] = "a job in swap",
};

const char *const predictor_labels[PREDICTORS] = {
	[PREDICTOR_PEAK] = "peak memory",
	[PREDICTOR_INPUT] = "input file size",
	[PREDICTOR_ITEMS] = "item count",
};

const char *describe_command(const struct past_run *run)
{
	return *run->command ? run->command : "a list of commands";
}

struct phrase describe_state(const struct report *report)
{
	struct phrase phrase = { "" };

	if (report->state == BATCH_EMPTY)
		return PHRASE("This state folder holds no run yet.");

	if (report->state == BATCH_RUNNING)
		phrase =
			PHRASE("It is still running. This report covers the jobs that have ended.");
	else if (report->state == BATCH_INTERRUPTED && report->stats.is_build)
		phrase = PHRASE("It was cancelled. This report covers the steps that had ended.");
	else if (report->longest_run->outcome.exit_status)
		phrase = PHRASE("It has failed, with exit status %" PRIu64 ".",
				report->longest_run->outcome.exit_status);
	else if (report->state == BATCH_INTERRUPTED)
		phrase = PHRASE("It ended before all items had run. --resume runs the rest.");

	if (report->stats.total_is_unknown)
		phrase_append(&phrase, " The items come from a pipe, so the rest are not counted.");
	if (report->stats.shards < report->longest_run->shard.count)
		phrase_append(&phrase, "%sOnly %" PRIu64 " of its %" PRIu64 " shards %s started.",
			      *phrase.text ? " " : "", report->stats.shards,
			      report->longest_run->shard.count,
			      report->stats.shards == 1 ? "has" : "have");
	return phrase;
}

struct phrase describe_settings(const struct report *report)
{
	const struct run_info *info = &report->longest_run->info;
	struct phrase phrase =
		PHRASE("%s; started %s; budget %s, -j %" PRIu64 " on %" PRIu64 " CPU%s",
		       batch_state_names[report->state], describe_start(report->runs.all).text,
		       SIZE(info->config.budget_bytes), info->config.slots, info->cpus,
		       text_plural(info->cpus));

	if (info->config.chunk_items > 1)
		phrase_append(&phrase, ", -n %" PRIu64, info->config.chunk_items);
	if (report->stats.cap_bytes)
		phrase_append(&phrase, ", cap %s", SIZE(report->stats.cap_bytes));
	phrase_append(&phrase, ", %s sensor", info->config.has_brake ? "BPF" : "poll");
	if (report->longest_run->shard.count > 1)
		phrase_append(&phrase, ", %" PRIu64 " shards", report->longest_run->shard.count);
	return phrase;
}

struct phrase describe_needs(const struct report *report)
{
	const struct summary *summary = &report->stats.summary;
	AUTO_FREE char *needs = summary_needs(summary, report->longest_run->info.config.slots);
	struct phrase phrase = { "" };

	if (needs && summary->needs.min_budget_bytes)
		phrase = PHRASE("It needs a budget of %s.", needs);
	if (report->comparison.all && !report->comparison.count)
		phrase_append(&phrase, " No %s has grown.", summary->job_noun);
	return phrase;
}

struct phrase describe_underuse(const struct report *report)
{
	const struct report_stats *stats = &report->stats;
	struct phrase phrase = PHRASE("Half or more of the slots were idle for %.0f%% of the time",
				      100 * report_ratio(stats->underused_ns, stats->run_ns));
	const char *separator = ":";

	for (enum bottleneck bottleneck = BOTTLENECK_SLOTS; bottleneck < BOTTLENECKS;
	     bottleneck++) {
		double percent =
			round(100 * report_ratio(stats->bottleneck_times[bottleneck].underused_ns,
						 stats->run_ns));

		if (percent < 1)
			continue;

		phrase_append(&phrase, "%s %.0f%% for %s", separator, percent,
			      bottleneck_labels[bottleneck]);
		separator = ",";
	}
	return phrase;
}

struct phrase describe_cost(const struct finding *finding)
{
	return finding->lost_jobs ? PHRASE("%" PRIu64 " job%s", finding->lost_jobs,
					   text_plural(finding->lost_jobs)) :
				    PHRASE("%s", DURATION(finding->cost_ns));
}

struct phrase describe_change(const struct whatif *whatif)
{
	switch (whatif->change) {
	case CHANGE_BUDGET:
		return PHRASE("--budget %s", SIZE(whatif->value));
	case CHANGE_JOBS:
		return PHRASE("-j %" PRIu64, whatif->value);
	case CHANGE_NO_CAP:
		return PHRASE("no cap");
	default:
		return PHRASE("longest first");
	}
}

struct phrase describe_gain(const struct report *report, const struct whatif *whatif)
{
	double percent = round(
		100 * (report_ratio(whatif->wall_ns, report->stats.summary.totals.wall_ns) - 1));
	struct phrase phrase = fabs(percent) < 1 ? PHRASE("the same") :
						   PHRASE("%.0f%% %s", fabs(percent),
							  percent < 0 ? "less" : "more");

	if (whatif->caveat)
		phrase_append(&phrase, " (%s)", whatif->caveat);
	return phrase;
}

struct phrase describe_fit(const struct report_stats *stats, enum predictor predictor)
{
	const struct fit *fit = &stats->fits[predictor];
	double r = fit_correlation(fit);

	if (stats->done.attempts < FIT_MIN_POINTS)
		return PHRASE("not known: too few jobs are done");
	if (fit->count < FIT_MIN_POINTS)
		return PHRASE("not known: the items name no files");
	if (!fit_is_known(fit))
		return PHRASE("not known: it was the same for all jobs");

	return PHRASE("%s (r = %.2f over %.0f jobs)",
		      fabs(r) >= STRONG_CORRELATION ? "well" :
		      fabs(r) >= SOME_CORRELATION   ? "in part" :
						      "hardly",
		      r, fit->count);
}

struct phrase describe_ending(const struct past_attempt *attempt)
{
	const char *reason = record_reason_name(attempt->reason);

	return reason_is_stop(attempt->reason) ? PHRASE("stopped (%s)", reason) :
						 PHRASE("%s", reason);
}

struct phrase describe_run(const struct past_run *run)
{
	return run->shard.count ?
		       PHRASE("shard %" PRIu64 ", run %" PRIu64, run->shard.number, run->id) :
		       PHRASE("run %" PRIu64, run->id);
}

struct phrase describe_start(const struct past_run *run)
{
	time_t seconds = (time_t)(run->started_at_ns / SECOND_NS);
	struct phrase phrase = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(phrase.text, sizeof(phrase.text), "%F %T", &local);
	return phrase;
}
