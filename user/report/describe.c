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

const char *const limiter_labels[LIMITERS] = {
	[LIMITER_SLOTS] = "a low -j",	     [LIMITER_BUDGET] = "the budget",
	[LIMITER_PRESSURE] = "pressure",     [LIMITER_OTHERS] = "other programs",
	[LIMITER_ALONE] = "a job alone",     [LIMITER_PACING] = "the first starts",
	[LIMITER_INPUT] = "input or output", [LIMITER_TAIL] = "the tail",
	[LIMITER_SUSPEND] = "Ctrl-Z",
};

const char *const predictor_labels[PREDICTORS] = {
	[PREDICTOR_PEAK] = "peak memory",
	[PREDICTOR_INPUT] = "input file size",
	[PREDICTOR_ITEMS] = "item count",
};

const char *words_command(const struct past_run *run)
{
	return *run->command ? run->command : "a list of commands";
}

struct phrase words_state(const struct report *report)
{
	struct phrase phrase = { "" };

	if (report->state == BATCH_EMPTY)
		return PHRASE("No run has left its state here yet.");

	if (report->state == BATCH_RUNNING)
		phrase = PHRASE("It is still running. This is what has ended so far.");
	else if (report->state == BATCH_INTERRUPTED)
		phrase = PHRASE("It ended before every item had its turn. --resume runs the rest.");

	if (report->tally.total_is_unknown)
		phrase_append(&phrase, " The items come from a pipe, so the rest are not counted.");
	if (report->tally.shards < report->main->shard.count)
		phrase_append(&phrase, "%sOnly %" PRIu64 " of its %" PRIu64 " shards %s started.",
			      *phrase.text ? " " : "", report->tally.shards,
			      report->main->shard.count,
			      report->tally.shards == 1 ? "has" : "have");
	return phrase;
}

struct phrase words_settings(const struct report *report)
{
	const struct run_facts *facts = &report->main->facts;
	struct phrase phrase =
		PHRASE("%s; started %s; budget %s, -j %" PRIu64 " on %" PRIu64 " CPU%s",
		       batch_state_names[report->state], words_start(report->runs.all).text,
		       SIZE(facts->config.budget_bytes), facts->config.slots, facts->cpus,
		       text_plural(facts->cpus));

	if (facts->config.chunk_items > 1)
		phrase_append(&phrase, ", -n %" PRIu64, facts->config.chunk_items);
	if (report->tally.cap_bytes)
		phrase_append(&phrase, ", cap %s", SIZE(report->tally.cap_bytes));
	phrase_append(&phrase, ", %s sensor", facts->config.has_brake ? "BPF" : "poll");
	if (report->main->shard.count > 1)
		phrase_append(&phrase, ", %" PRIu64 " shards", report->main->shard.count);
	return phrase;
}

struct phrase words_few(const struct report *report)
{
	const struct tally *tally = &report->tally;
	struct phrase phrase = PHRASE("Few jobs ran for %.0f%% of the time",
				      100 * report_ratio(tally->few_ns, tally->run_ns));
	const char *separator = ":";

	for (enum limiter limiter = LIMITER_SLOTS; limiter < LIMITERS; limiter++) {
		double percent =
			round(100 * report_ratio(tally->limited[limiter].few_ns, tally->run_ns));

		if (percent < 1)
			continue;

		phrase_append(&phrase, "%s %.0f%% for %s", separator, percent,
			      limiter_labels[limiter]);
		separator = ",";
	}
	return phrase;
}

struct phrase words_cost(const struct finding *finding)
{
	return finding->lost_jobs ? PHRASE("%" PRIu64 " job%s", finding->lost_jobs,
					   text_plural(finding->lost_jobs)) :
				    PHRASE("%s", DURATION(finding->cost_ns));
}

struct phrase words_change(const struct whatif *whatif)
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

struct phrase words_gain(const struct report *report, const struct whatif *whatif)
{
	double percent = round(
		100 * (report_ratio(whatif->wall_ns, report->tally.summary.totals.wall_ns) - 1));
	struct phrase phrase = fabs(percent) < 1 ? PHRASE("the same") :
						   PHRASE("%.0f%% %s", fabs(percent),
							  percent < 0 ? "less" : "more");

	if (whatif->caveat)
		phrase_append(&phrase, " (%s)", whatif->caveat);
	return phrase;
}

struct phrase words_fit(const struct tally *tally, enum predictor predictor)
{
	const struct fit *fit = &tally->fits[predictor];
	double r = fit_correlation(fit);

	if (tally->done.attempts < FIT_MIN_POINTS)
		return PHRASE("not known: too few jobs are done");
	if (fit->count < FIT_MIN_POINTS)
		return PHRASE("not known: the items name no files");
	if (!fit_is_known(fit))
		return PHRASE("not known: it was the same for all");

	return PHRASE("%s (r = %.2f over %.0f jobs)",
		      fabs(r) >= STRONG_CORRELATION ? "well" :
		      fabs(r) >= SOME_CORRELATION   ? "in part" :
						      "hardly",
		      r, fit->count);
}

struct phrase words_ending(const struct past_attempt *attempt)
{
	const char *reason = record_reason_name(attempt->reason);

	return reason_is_stop(attempt->reason) ? PHRASE("stopped (%s)", reason) :
						 PHRASE("%s", reason);
}

struct phrase words_run(const struct past_run *run)
{
	return run->shard.count ?
		       PHRASE("shard %" PRIu64 ", run %" PRIu64, run->shard.number, run->id) :
		       PHRASE("run %" PRIu64, run->id);
}

struct phrase words_start(const struct past_run *run)
{
	time_t seconds = (time_t)(run->started_at_ns / SECOND_NS);
	struct phrase phrase = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(phrase.text, sizeof(phrase.text), "%F %T", &local);
	return phrase;
}
