/* The sums over a batch's runs and attempts. */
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
	struct policy_totals totals = { .wall_ns = run->wall_ns };

	for_each_attempt(attempt, run) {
		bool over = attempt->last && attempt->reason != REASON_INTERRUPT;

		totals.jobs += over;
		totals.done += attempt->reason == REASON_DONE;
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

uint64_t report_item_ns(const struct tally *tally, bool after_split)
{
	const struct work_done *split = &tally->done_after_split;
	uint64_t items = after_split ? split->items : tally->done.items - split->items;
	uint64_t ns =
		after_split ? split->duration_ns : tally->done.duration_ns - split->duration_ns;

	return items ? ns / items : 0;
}

uint64_t report_predictor_value(const struct past_attempt *attempt, enum predictor predictor)
{
	if (predictor == PREDICTOR_PEAK)
		return attempt->peak_bytes;

	return predictor == PREDICTOR_INPUT ? attempt->input_bytes : attempt->items;
}

static void tally_add_work(struct work_done *work, const struct past_attempt *attempt)
{
	work->attempts++;
	work->items += attempt->items;
	work->duration_ns += attempt->duration_ns;
	work->cpu_ns += attempt->cpu_ns;
	work->peak_bytes = MAX(work->peak_bytes, attempt->peak_bytes);
}

static void tally_add_success(struct tally *tally, const struct past_attempt *attempt)
{
	tally_add_work(&tally->done, attempt);
	if (attempt->after_split)
		tally_add_work(&tally->done_after_split, attempt);

	for (enum predictor predictor = 0; predictor < PREDICTORS; predictor++) {
		uint64_t value = report_predictor_value(attempt, predictor);

		if (value != UINT64_MAX)
			fit_add(&tally->fits[predictor], value, attempt->duration_ns);
	}
}

static void tally_add_attempt(struct tally *tally, const struct past_attempt *attempt)
{
	bool at_cap = attempt->reason == REASON_CAP;

	if (at_cap && !tally->stopped_at_cap.attempts)
		tally->cap_bytes = 0;
	if (attempt->cap_bytes && (at_cap || !tally->stopped_at_cap.attempts))
		tally->cap_bytes = MIN(tally->cap_bytes ?: UINT64_MAX, attempt->cap_bytes);
	tally->reserved_bytes = MAX(tally->reserved_bytes, attempt->request.reserved_bytes);

	if (attempt->reason == REASON_DONE)
		tally_add_success(tally, attempt);
	else if (reason_is_stop(attempt->reason))
		tally_add_work(at_cap ? &tally->stopped_at_cap : &tally->stopped_otherwise,
			       attempt);
}

static void tally_add_run(struct tally *tally, const struct past_run *run,
			  const struct policy_totals *own)
{
	struct policy_totals *totals = &tally->summary.totals;

	totals->done += own->done;
	totals->stops += own->stops;
	totals->cpu_ns += own->cpu_ns;
	totals->lost_cpu_ns += own->lost_cpu_ns;
	totals->peak_bytes = MAX(totals->peak_bytes, own->peak_bytes);
	tally->run_ns += run->wall_ns;

	for_each_attempt(attempt, run)
		tally_add_attempt(tally, attempt);
	for (size_t i = 0; i < LIMITERS; i++) {
		tally->limited[i].wall_ns += run->limited[i].wall_ns;
		tally->limited[i].idle_ns += run->limited[i].idle_ns;
		tally->limited[i].few_ns += i == LIMITER_NONE ? 0 : run->limited[i].few_ns;
		tally->few_ns += i == LIMITER_NONE ? 0 : run->limited[i].few_ns;
	}
}

/* --resume tries failed jobs again, so only those of a shard's last run have stayed failed. */
static void tally_end_shard(struct tally *tally, const struct past_run *last,
			    const struct policy_totals *own, uint64_t items_over)
{
	struct policy_totals *totals = &tally->summary.totals;
	uint64_t items_left;

	tally->shards++;
	totals->failed += own->failed;
	totals->too_big += own->too_big;
	for_each_attempt(attempt, last) {
		if (!attempt->last || attempt->reason == REASON_DONE ||
		    attempt->reason == REASON_INTERRUPT)
			continue;

		items_over += attempt->items;
		tally->failed_at_cap += attempt->reason == REASON_CAP;
	}

	if (!last->cut_short)
		return;

	tally->total_is_unknown |= last->facts.items == UINT64_MAX;
	items_left =
		last->facts.items == UINT64_MAX ? 0 : saturating_sub(last->facts.items, items_over);
	totals->queued += howmany(items_left, MAX(last->facts.config.chunk_items, 1));
}

void report_tally(struct report *report)
{
	struct tally *tally = &report->tally;
	struct policy_totals *totals = &tally->summary.totals;
	uint64_t shard_ns = 0, earlier_items = 0;

	for_each_run(run, &report->runs) {
		struct policy_totals own = report_run_totals(run);

		tally_add_run(tally, run, &own);
		shard_ns += run->wall_ns;
		totals->wall_ns = MAX(totals->wall_ns, shard_ns);
		if (!report->main || run->wall_ns > report->main->wall_ns)
			report->main = run;
		if (!report_ends_shard(report, run))
			continue;

		tally_end_shard(tally, run, &own, tally->done.items - earlier_items);
		report->state = MAX(report->state, report_run_state(run));
		earlier_items = tally->done.items;
		shard_ns = 0;
	}
	if (!report->main)
		return;

	if (tally->shards < report->main->shard.count)
		report->state = MAX(report->state, BATCH_PARTIAL);
	totals->jobs = totals->done + totals->failed + totals->too_big + totals->queued;
	tally->summary.budget_bytes = report->main->facts.config.budget_bytes;
	tally->summary.sensor = report->main->facts.config.has_brake ? "bpf" : "poll";
}
