/*
 * Finds what cost the batch time or results. Each finding has its figures and the flag to change.
 */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "report/failures.h"

/* A cost is reported only if it reaches both this fraction of the wall time and this duration. */
#define NOTABLE_PART 0.03
#define NOTABLE_NS (100 * MS_NS)

/* A job that uses this fraction of its cap may already be losing file cache because of the cap. */
#define NEAR_CAP 0.8

static const struct {
	const char *why, *flag, *advice;
} bottleneck_advice[BOTTLENECKS] = {
	[BOTTLENECK_BUDGET] = { "the budget held jobs back", "--budget", "" },
	[BOTTLENECK_PRESSURE] = { "memory pressure held new jobs", "--pressure",
				  "Find what else loads this host, or raise --pressure" },
	[BOTTLENECK_OTHERS] = { "other programs had the memory", "--reserve",
				"Run when the host is quieter, or lower --reserve" },
	[BOTTLENECK_ALONE] = { "a job ran alone or was waiting to run alone", "--max-stops",
			       "Raise --max-stops or --budget, or leave out --exclusive" },
	[BOTTLENECK_PACING] = { "only one job started per poll, because none had been measured yet",
				"--mem", "Set --mem to start them all at once" },
	[BOTTLENECK_INPUT] = { "highwater waited for the next item or for its output to be read",
			       "-a",
			       "Give the items as a file with -a, and send the output to a file" },
	[BOTTLENECK_TAIL] = { "only the last jobs were still running", "--state",
			      "With the same --state the next run starts the longest first, unless it has -k, --halt or -n" },
	[BOTTLENECK_SUSPEND] = { "highwater was suspended", NULL,
				 "Use bg to keep it running in the background" },
	[BOTTLENECK_PAGED_OUT] = { "a job was paged out to make room", "--budget",
				   "Raise --budget, or lower -j so that fewer jobs grow at once" },
};

static struct finding *diagnose_add(struct report *report, const char *cause, const char *flag,
				    uint64_t cost_ns)
{
	struct finding *finding = &report->findings[report->finding_count++];

	*finding = (struct finding){ .cause = cause, .flag = flag, .cost_ns = cost_ns };
	return finding;
}

static bool diagnose_is_notable(const struct report *report, uint64_t cost_ns)
{
	return cost_ns >= NOTABLE_NS &&
	       report_ratio(cost_ns, report->stats.summary.totals.wall_ns) >= NOTABLE_PART;
}

static double diagnose_percent(const struct report *report, enum bottleneck bottleneck)
{
	return 100 * report_ratio(report->stats.bottleneck_times[bottleneck].wall_ns,
				  report->stats.run_ns);
}

/* Converts time summed over jobs into wall time, assuming that it is spread over the slots. */
static uint64_t diagnose_wall_ns(const struct report *report, uint64_t job_ns)
{
	const struct report_stats *stats = &report->stats;
	uint64_t slots = report->longest_run->info.config.slots * stats->shards;

	return job_ns / MAX(MIN(slots, stats->summary.totals.jobs), 1);
}

static uint64_t diagnose_saving_ns(const struct report *report, enum change change,
				   uint64_t otherwise_ns)
{
	for (size_t i = 0; i < report->whatif_count; i++) {
		if (report->whatifs[i].change == change)
			return saturating_sub(report->stats.summary.totals.wall_ns,
					      report->whatifs[i].wall_ns);
	}
	return otherwise_ns;
}

/*
 * Estimates the wall time lost to slots that this bottleneck left idle. A slot does not count if
 * there was no job for it, or no spare CPU time.
 */
static uint64_t diagnose_idle_ns(const struct report *report, enum bottleneck bottleneck)
{
	uint64_t total_ns = 0;

	for_each_run(run, &report->runs) {
		const struct bottleneck_time *time = &run->bottleneck_times[bottleneck];
		struct policy_totals totals = report_run_totals(run);
		uint64_t slots = run->info.config.slots;
		uint64_t useful = run->cut_short ? slots : MAX(MIN(slots, totals.jobs), 1);

		total_ns += MIN(saturating_sub(time->idle_ns, time->wall_ns * (slots - useful)) /
					useful,
				saturating_sub(run->wall_ns, totals.cpu_ns / run->info.cpus));
	}
	return total_ns / report->stats.shards;
}

static void diagnose_advise_budget(const struct report *report, struct finding *finding)
{
	const struct policy_config *config = &report->longest_run->info.config;

	if (policy_config_room_bytes(config) > config->budget_bytes + config->budget_bytes / 20)
		finding->advice =
			PHRASE("Raise --budget from %s (up to %s)", SIZE(config->budget_bytes),
			       SIZE(policy_config_room_bytes(config)));
	else
		finding->advice = PHRASE(
			"This host has no more room: use a larger one, or several with --shard");
}

static void diagnose_budget(const struct report *report, struct finding *finding)
{
	const struct report_stats *stats = &report->stats;

	if (!stats->done.attempts || stats->reserved_bytes / 3 * 2 <= stats->done.peak_bytes) {
		diagnose_advise_budget(report, finding);
		return;
	}

	finding->flag = "--mem";
	finding->advice = PHRASE(
		"Lower --mem, which is reserved in full: it is %s, and no job used more than %s",
		SIZE(stats->reserved_bytes), SIZE(stats->done.peak_bytes));
}

static void diagnose_idle(struct report *report, enum bottleneck bottleneck)
{
	const struct bottleneck_time *time = &report->stats.bottleneck_times[bottleneck];
	uint64_t cost_ns = diagnose_idle_ns(report, bottleneck);
	uint64_t slots = report->longest_run->info.config.slots;
	struct finding *finding;

	if (!diagnose_is_notable(report, cost_ns))
		return;

	finding = diagnose_add(report, bottleneck_names[bottleneck],
			       bottleneck_advice[bottleneck].flag, cost_ns);
	finding->description =
		PHRASE("For %.0f%% of the time %s, and %.1f of %" PRIu64 " slot%s were idle",
		       diagnose_percent(report, bottleneck), bottleneck_advice[bottleneck].why,
		       report_ratio(time->idle_ns, time->wall_ns), slots, text_plural(slots));
	finding->advice = PHRASE("%s", bottleneck_advice[bottleneck].advice);

	if (bottleneck == BOTTLENECK_BUDGET) {
		diagnose_budget(report, finding);
	} else if (bottleneck == BOTTLENECK_TAIL &&
		   diagnose_saving_ns(report, CHANGE_LONGEST_FIRST, cost_ns) < cost_ns / 4) {
		finding->flag = report->longest_run->info.config.chunk_items > 1 ? "-n" : NULL;
		finding->advice = PHRASE("Another order would gain little: %s",
					 finding->flag ? "lower -n" :
							 "cut the longest items into smaller ones");
	}
}

static void diagnose_slots(struct report *report)
{
	const struct run_info *info = &report->longest_run->info;
	uint64_t full_ns =
		report->stats.bottleneck_times[BOTTLENECK_SLOTS].wall_ns / report->stats.shards;
	uint64_t cost_ns = diagnose_saving_ns(
		report, CHANGE_JOBS,
		saturating_sub(full_ns, full_ns / info->cpus * info->config.slots));
	struct finding *finding;

	if (info->config.slots >= info->cpus || !diagnose_is_notable(report, cost_ns))
		return;

	finding = diagnose_add(report, bottleneck_names[BOTTLENECK_SLOTS], "-j", cost_ns);
	finding->description =
		PHRASE("-j %" PRIu64 " is below the %" PRIu64
		       " usable CPUs, and for %.0f%% of the time jobs waited only for a slot",
		       info->config.slots, info->cpus, diagnose_percent(report, BOTTLENECK_SLOTS));
	finding->advice = PHRASE("Raise -j to %" PRIu64 ", or leave it out", info->cpus);
}

/* Returns the wall time that the cap has cost. */
static uint64_t diagnose_cap(struct report *report)
{
	const struct policy_config *config = &report->longest_run->info.config;
	const struct report_stats *stats = &report->stats;
	const struct attempt_sums *stopped = &stats->stopped_at_cap;
	uint64_t share_bytes =
		MIN(config->budget_bytes, policy_config_room_bytes(config)) / config->slots;
	bool far_below = stats->cap_bytes <= share_bytes / 2;
	bool near = report_ratio(stats->done.peak_bytes, stats->cap_bytes) >= NEAR_CAP;
	struct finding *finding;

	if (!stopped->attempts && !(far_below && near))
		return 0;

	finding = diagnose_add(report, "cap", "--mem",
			       MAX(diagnose_saving_ns(report, CHANGE_NO_CAP, 0),
				   diagnose_wall_ns(report, stopped->duration_ns)));
	finding->lost_jobs = stats->failed_at_cap;
	finding->description = PHRASE(
		"The cap of %s is %s a job's share of %s. ", SIZE(stats->cap_bytes),
		far_below ? "far below" : "too low, though not far below", SIZE(share_bytes));
	if (stopped->attempts)
		phrase_append(&finding->description,
			      "It stopped %" PRIu64 " attempt%s, after %s of work",
			      stopped->attempts, text_plural(stopped->attempts),
			      DURATION(stopped->duration_ns));
	else
		phrase_append(&finding->description, "It has stopped nothing, but a job reached %s",
			      SIZE(stats->done.peak_bytes));

	finding->advice =
		PHRASE("%sRaise --mem, or set no cap: the budget protects the host without one",
		       far_below ? "Was it meant for a smaller machine? " : "");
	return finding->cost_ns;
}

static void diagnose_too_big(struct report *report)
{
	uint64_t count = report->stats.summary.totals.too_big;
	struct finding *finding;

	if (!count)
		return;

	finding = diagnose_add(report, "too_big", "--budget", 0);
	finding->lost_jobs = count;
	finding->description =
		PHRASE("%" PRIu64 " job%s did not fit even alone, and reached %s", count,
		       text_plural(count), SIZE(report->stats.stopped_otherwise.peak_bytes));
	diagnose_advise_budget(report, finding);
}

/* The jobs that a cap or the budget has lost have findings of their own. */
static void diagnose_failures(struct report *report)
{
	uint64_t count = 0, timeouts = 0;
	struct finding *finding;

	for_each_run(run, &report->runs) {
		for_each_failure(failure, run)
		{
			/* Number 0 is a build's own command. */
			count += failure->number && failure->reason != REASON_CAP &&
				 failure->reason != REASON_TOO_BIG;
			timeouts += failure->reason == REASON_TIMEOUT;
		}
	}
	if (!count)
		return;

	finding = diagnose_add(report, "failed", timeouts ? "--timeout" : NULL, 0);
	finding->lost_jobs = count;
	finding->description = PHRASE("%" PRIu64 " of %" PRIu64 " job%s failed", count,
				      report->stats.summary.totals.jobs,
				      text_plural(report->stats.summary.totals.jobs));
	if (timeouts)
		phrase_append(&finding->description, ", %" PRIu64 " of them at --timeout",
			      timeouts);
	finding->advice = PHRASE("'highwater failures' shows why%s",
				 report->stats.is_build ? "" : ", and --resume runs them again");
}

static void diagnose_stops(struct report *report)
{
	const struct policy_totals *totals = &report->stats.summary.totals;
	const struct attempt_sums *stopped = &report->stats.stopped_otherwise;
	struct finding *finding;

	if (stopped->attempts <= totals->too_big)
		return;

	finding = diagnose_add(report, "stops", "--budget",
			       diagnose_wall_ns(report, stopped->duration_ns));
	finding->description = PHRASE(
		"%" PRIu64 " stop%s for memory lost %s of work and %s of CPU time, %.0f%% of all",
		stopped->attempts, text_plural(stopped->attempts), DURATION(stopped->duration_ns),
		DURATION(stopped->cpu_ns), 100 * report_ratio(stopped->cpu_ns, totals->cpu_ns));
	finding->advice = PHRASE("Raise --budget, or lower -j so that fewer jobs grow at once");
}

/* Splits caused by the cap are part of the cap's cost, so they never rank above the cap. */
static void diagnose_splits(struct report *report, uint64_t cap_cost_ns)
{
	const struct report_stats *stats = &report->stats;
	uint64_t after_ns = report_item_ns(stats, true), other_ns = report_item_ns(stats, false);
	uint64_t cost_ns = diagnose_wall_ns(report, saturating_sub(after_ns, other_ns) *
							    stats->done_after_split.items);
	bool at_cap = stats->stopped_at_cap.attempts > stats->stopped_otherwise.attempts;
	struct finding *finding;

	if (!after_ns || !other_ns)
		return;

	finding = diagnose_add(report, "splits", at_cap ? "--mem" : "-n",
			       at_cap ? MIN(cost_ns, saturating_sub(cap_cost_ns, 1)) : cost_ns);
	finding->description =
		PHRASE("An item took %s in the %" PRIu64
		       " jobs that followed a split, and %s in the others",
		       DURATION(after_ns), stats->done_after_split.attempts, DURATION(other_ns));
	finding->advice = PHRASE("%s, so that chunks are not split",
				 at_cap ? "Raise --mem" : "Lower -n or -j");
}

static int diagnose_compare(const void *a, const void *b)
{
	const struct finding *first = a, *second = b;

	if (first->lost_jobs != second->lost_jobs)
		return first->lost_jobs > second->lost_jobs ? -1 : 1;

	return (first->cost_ns < second->cost_ns) - (first->cost_ns > second->cost_ns);
}

void report_diagnose(struct report *report)
{
	if (!report->longest_run)
		return;

	diagnose_failures(report);
	diagnose_too_big(report);
	diagnose_splits(report, diagnose_cap(report));
	diagnose_stops(report);
	diagnose_slots(report);
	for (enum bottleneck bottleneck = 0; bottleneck < BOTTLENECKS; bottleneck++) {
		/* In a build, the build tool decides when there are steps to run. */
		bool is_the_tools = report->stats.is_build && bottleneck == BOTTLENECK_TAIL;

		if (bottleneck_advice[bottleneck].why && !is_the_tools)
			diagnose_idle(report, bottleneck);
	}
	qsort(report->findings, report->finding_count, sizeof(*report->findings), diagnose_compare);
}
