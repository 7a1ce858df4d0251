/* The sums over a batch's runs and attempts. */
#include "base/log.h"
#include "report/report.h"

bool report_ends_shard(const struct report *report, const struct past_run *run)
{
	return run + 1 == report->runs.all + report->runs.count ||
	       run[1].shard.number != run->shard.number;
}

enum batch_state report_run_state(const struct past_run *run)
{
	return run->running ? BATCH_RUNNING : run->cut_short ? BATCH_INTERRUPTED : BATCH_FINISHED;
}

struct policy_totals report_run_totals(const struct past_run *run)
{
	struct policy_totals totals = { .wall_ns = run->wall_ns,
					.cpu_ns = run->outcome.root_cpu_ns };

	for_each_attempt(attempt, run) {
		bool over = attempt->last && attempt->reason != REASON_INTERRUPT;
		bool is_done = attempt->reason == REASON_DONE, is_unit = attempt->request.is_unit;

		totals.jobs += over && !(is_unit && is_done);
		totals.done += is_done && !is_unit;
		totals.units += over && is_unit;
		totals.too_big += over && attempt->reason == REASON_TOO_BIG;
		totals.stops += reason_is_stop(attempt->reason);
		totals.cpu_ns += attempt->cpu_ns;
		totals.lost_cpu_ns += reason_is_stop(attempt->reason) ? attempt->cpu_ns : 0;
		totals.peak_bytes = MAX(totals.peak_bytes, attempt->peak_bytes);
	}
	for (size_t i = 0; i < run->span_count; i++)
		totals.peak_bytes = MAX(totals.peak_bytes, run->spans[i].peak_bytes);

	totals.failed = saturating_sub(totals.jobs, totals.done + totals.too_big);
	return totals;
}

uint64_t report_item_ns(const struct report_stats *stats, bool after_split)
{
	const struct attempt_sums *split = &stats->done_after_split;
	uint64_t items = after_split ? split->items : stats->done.items - split->items;
	uint64_t ns =
		after_split ? split->duration_ns : stats->done.duration_ns - split->duration_ns;

	return items ? ns / items : 0;
}

uint64_t report_predictor_value(const struct past_attempt *attempt, enum predictor predictor)
{
	if (predictor == PREDICTOR_PEAK)
		return attempt->peak_bytes;

	return predictor == PREDICTOR_INPUT ? attempt->input_bytes : attempt->items;
}

static void stats_add_to_sums(struct attempt_sums *work, const struct past_attempt *attempt)
{
	work->attempts++;
	work->items += attempt->items;
	work->duration_ns += attempt->duration_ns;
	work->cpu_ns += attempt->cpu_ns;
	work->peak_bytes = MAX(work->peak_bytes, attempt->peak_bytes);
}

static void stats_add_success(struct report_stats *stats, const struct past_attempt *attempt)
{
	stats_add_to_sums(&stats->done, attempt);
	if (attempt->after_split)
		stats_add_to_sums(&stats->done_after_split, attempt);

	for (enum predictor predictor = 0; predictor < PREDICTORS; predictor++) {
		uint64_t value = report_predictor_value(attempt, predictor);

		if (value != UINT64_MAX)
			fit_add(&stats->fits[predictor], value, attempt->duration_ns);
	}
}

static void stats_add_attempt(struct report_stats *stats, const struct past_attempt *attempt)
{
	bool at_cap = attempt->reason == REASON_CAP;

	if (at_cap && !stats->stopped_at_cap.attempts)
		stats->cap_bytes = 0;
	if (attempt->cap_bytes && (at_cap || !stats->stopped_at_cap.attempts))
		stats->cap_bytes = MIN(stats->cap_bytes ?: UINT64_MAX, attempt->cap_bytes);
	stats->reserved_bytes = MAX(stats->reserved_bytes, attempt->request.reserved_bytes);

	if (attempt->reason == REASON_DONE)
		stats_add_success(stats, attempt);
	else if (reason_is_stop(attempt->reason))
		stats_add_to_sums(at_cap ? &stats->stopped_at_cap : &stats->stopped_otherwise,
				  attempt);
}

static int stats_compare_peaks(const void *a, const void *b)
{
	uint64_t first = (*(const struct past_attempt *const *)a)->peak_bytes;
	uint64_t second = (*(const struct past_attempt *const *)b)->peak_bytes;

	return (first < second) - (first > second);
}

/* A job that has failed before its shard's last run has run again since. */
static int stats_rank_by_peak(struct report *report)
{
	struct report_stats *stats = &report->stats;
	size_t count = 1;

	for_each_run(run, &report->runs)
		count += run->attempt_count;
	stats->hungriest = calloc(count, sizeof(const struct past_attempt *));
	if (!stats->hungriest)
		return -ENOMEM;

	for_each_run(run, &report->runs) {
		for_each_attempt(attempt, run) {
			if (attempt->reason == REASON_DONE ||
			    (attempt->last && attempt->reason != REASON_INTERRUPT &&
			     report_ends_shard(report, run)))
				stats->hungriest[stats->hungriest_count++] = attempt;
		}
	}
	qsort(stats->hungriest, stats->hungriest_count, sizeof(const struct past_attempt *),
	      stats_compare_peaks);
	return 0;
}

/* A build that has ended has stored its needs, because it knew what else held memory. */
static int stats_find_needs(struct report *report)
{
	const struct journal_outcome *outcome = &report->longest_run->outcome;
	AUTO_FREE struct sizing *sizing = calloc(1, sizeof(*sizing));
	struct report_stats *stats = &report->stats;
	struct needs *needs = &stats->summary.needs;

	if (!sizing)
		return -ENOMEM;

	sizing->ordinary.width = report->longest_run->info.config.slots;
	for (size_t i = 0; i < stats->hungriest_count; i++) {
		const struct past_attempt *job = stats->hungriest[i];

		sizing_add_job(sizing,
			       (struct sizing_job){ .peak_bytes = job->peak_bytes,
						    .reserved_bytes = job->request.reserved_bytes ?
									      job->cap_bytes :
									      0,
						    .was_cut = reason_is_stop(job->reason) });
	}
	*needs = sizing_compute(sizing);
	needs->is_lower_bound |= stats->is_build && report->state == BATCH_INTERRUPTED;
	if (outcome->is_known) {
		needs->min_budget_bytes = outcome->min_budget_bytes;
		needs->full_speed_budget_bytes = outcome->full_speed_budget_bytes;
	}
	return 0;
}

static void stats_add_run(struct report_stats *stats, const struct past_run *run,
			  const struct policy_totals *own)
{
	struct policy_totals *totals = &stats->summary.totals;

	totals->done += own->done;
	totals->units += own->units;
	totals->stops += own->stops;
	totals->cpu_ns += own->cpu_ns;
	totals->lost_cpu_ns += own->lost_cpu_ns;
	totals->peak_bytes = MAX(totals->peak_bytes, own->peak_bytes);
	stats->run_ns += run->wall_ns;

	stats->is_build = run->info.config.has_dependents;
	stats->summary.job_noun = policy_config_job_noun(&run->info.config);
	stats->summary.errors_are_ignored = run->outcome.is_known && !run->outcome.exit_status;
	for_each_attempt(attempt, run)
		stats_add_attempt(stats, attempt);
	for (size_t i = 0; i < BOTTLENECKS; i++) {
		stats->bottleneck_times[i].wall_ns += run->bottleneck_times[i].wall_ns;
		stats->bottleneck_times[i].idle_ns += run->bottleneck_times[i].idle_ns;
		stats->bottleneck_times[i].underused_ns +=
			i == BOTTLENECK_NONE ? 0 : run->bottleneck_times[i].underused_ns;
		stats->underused_ns +=
			i == BOTTLENECK_NONE ? 0 : run->bottleneck_times[i].underused_ns;
	}
}

/* --resume retries failed jobs, so only the failures in a shard's last run are final. */
static void stats_end_shard(struct report_stats *stats, const struct past_run *last,
			    const struct policy_totals *own, uint64_t items_over)
{
	struct policy_totals *totals = &stats->summary.totals;
	uint64_t items_left;

	stats->shards++;
	totals->failed += own->failed;
	totals->too_big += own->too_big;
	for_each_attempt(attempt, last) {
		if (!attempt->last || attempt->reason == REASON_DONE ||
		    attempt->reason == REASON_INTERRUPT)
			continue;

		items_over += attempt->items;
		stats->failed_at_cap += attempt->reason == REASON_CAP;
	}

	if (!last->cut_short || stats->is_build)
		return;

	stats->total_is_unknown |= last->info.items == UINT64_MAX;
	items_left =
		last->info.items == UINT64_MAX ? 0 : saturating_sub(last->info.items, items_over);
	totals->queued += howmany(items_left, MAX(last->info.config.chunk_items, 1));
}

int report_compute_stats(struct report *report)
{
	struct report_stats *stats = &report->stats;
	struct policy_totals *totals = &stats->summary.totals;
	uint64_t shard_ns = 0, earlier_items = 0;

	for_each_run(run, &report->runs) {
		struct policy_totals own = report_run_totals(run);

		stats_add_run(stats, run, &own);
		shard_ns += run->wall_ns;
		totals->wall_ns = MAX(totals->wall_ns, shard_ns);
		if (!report->longest_run || run->wall_ns > report->longest_run->wall_ns)
			report->longest_run = run;
		if (!report_ends_shard(report, run))
			continue;

		stats_end_shard(stats, run, &own, stats->done.items - earlier_items);
		report->state = MAX(report->state, report_run_state(run));
		earlier_items = stats->done.items;
		shard_ns = 0;
	}
	if (!report->longest_run)
		return 0;

	if (stats->shards < report->longest_run->shard.count)
		report->state = MAX(report->state, BATCH_PARTIAL);
	totals->jobs = totals->done + totals->failed + totals->too_big + totals->queued;
	stats->summary.budget_bytes = report->longest_run->info.config.budget_bytes;
	stats->summary.sensor = report->longest_run->info.config.has_brake ? "bpf" : "poll";
	return stats_rank_by_peak(report) || stats_find_needs(report) ?
		       log_errno(-ENOMEM, "cannot make the report") :
		       0;
}
