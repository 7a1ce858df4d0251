#include "engine/run_stats.h"

#include <string.h>

/* A span lasts 1/500 of the run's time so far, so even a run of a year has only about 7,000. */
#define SPAN_DIVISOR 500
#define SPAN_MIN_NS (90 * MS_NS) /* just under the default --poll */

/* Each flush costs a commit. */
#define FLUSH_MIN_NS SECOND_NS

const char *const bottleneck_names[BOTTLENECKS + 1] = {
	[BOTTLENECK_NONE] = "none",
	[BOTTLENECK_SLOTS] = "jobs",
	[BOTTLENECK_BUDGET] = "budget",
	[BOTTLENECK_PRESSURE] = "pressure",
	[BOTTLENECK_OTHERS] = "other_programs",
	[BOTTLENECK_ALONE] = "alone",
	[BOTTLENECK_PACING] = "pacing",
	[BOTTLENECK_INPUT] = "input",
	[BOTTLENECK_TAIL] = "tail",
	[BOTTLENECK_SUSPEND] = "suspend",
	[BOTTLENECK_PAGED_OUT] = "paged_out",
};

static enum bottleneck run_stats_bottleneck_of(enum reason reason)
{
	switch (reason) {
	case REASON_PRESSURE:
		return BOTTLENECK_PRESSURE;
	case REASON_OTHERS:
	case REASON_PEERS:
		return BOTTLENECK_OTHERS;
	case REASON_ALONE:
		return BOTTLENECK_ALONE;
	case REASON_PACING:
		return BOTTLENECK_PACING;
	default:
		return BOTTLENECK_BUDGET;
	}
}

static enum bottleneck run_stats_find_bottleneck(const struct run_stats *run_stats,
						 const struct run_status *status)
{
	const struct policy_totals *totals = status->totals;

	if (run_stats->ending)
		return BOTTLENECK_NONE;
	if (run_stats->suspended)
		return BOTTLENECK_SUSPEND;
	if (totals->paged_out)
		return BOTTLENECK_PAGED_OUT;
	if (totals->paused)
		return run_stats_bottleneck_of(run_stats->pause);
	if (totals->active - totals->unscheduled >= status->settings->slots)
		return totals->queued || status->more_input ? BOTTLENECK_SLOTS : BOTTLENECK_NONE;
	if (!totals->queued)
		return status->more_input ? BOTTLENECK_INPUT : BOTTLENECK_TAIL;

	if (status->settings->delay_ns && !run_stats->hold)
		return BOTTLENECK_NONE;

	/* Other programs shrink the budget. If they have halved it, blame the hold on them. */
	if (run_stats_bottleneck_of(run_stats->hold) == BOTTLENECK_BUDGET &&
	    status->budget_bytes < status->settings->budget_bytes / 2)
		return BOTTLENECK_OTHERS;

	return run_stats_bottleneck_of(run_stats->hold);
}

/* Charges the time since the previous record to the state that the run was in then. */
static void run_stats_advance(struct run_stats *run_stats, uint64_t now_ns)
{
	struct bottleneck_time *time = &run_stats->flush.bottleneck_times[run_stats->bottleneck];
	uint64_t passed_ns = saturating_sub(now_ns, run_stats->now_ns);

	run_stats->now_ns += passed_ns;
	run_stats->span.running_ns += passed_ns * run_stats->running;
	run_stats->span_bottleneck_ns[run_stats->bottleneck] += passed_ns;
	time->wall_ns += passed_ns;
	time->idle_ns += passed_ns * saturating_sub(run_stats->slots, run_stats->running);
	if (run_stats->running * 2 <= MAX(run_stats->slots, run_stats->cpus))
		time->underused_ns += passed_ns;
}

static void run_stats_end_span(struct run_stats *run_stats)
{
	uint64_t *bottleneck_ns = run_stats->span_bottleneck_ns;
	struct span *span = &run_stats->span;

	for (enum bottleneck bottleneck = 0; bottleneck < BOTTLENECKS; bottleneck++) {
		if (bottleneck_ns[bottleneck] > bottleneck_ns[span->bottleneck])
			span->bottleneck = bottleneck;
	}

	span->until_ns = run_stats->span_from_ns = run_stats->now_ns;
	run_stats->flush.spans[run_stats->flush.span_count++] = *span;
	*span = (struct span){ 0 };
	memset(bottleneck_ns, 0, sizeof(run_stats->span_bottleneck_ns));
}

static void run_stats_record_observation(struct run_stats *run_stats,
					 const struct observation *seen)
{
	uint64_t span_ns = MAX(SPAN_MIN_NS, seen->time_ns / SPAN_DIVISOR);

	run_stats_advance(run_stats, seen->time_ns);
	run_stats->span.peak_bytes = MAX(run_stats->span.peak_bytes, seen->peak_bytes);
	run_stats->ending |= seen->kind == OBSERVED_INTERRUPT;
	if (seen->kind == OBSERVED_SUSPEND || seen->kind == OBSERVED_CONTINUE)
		run_stats->suspended = seen->kind == OBSERVED_SUSPEND;

	/*
	 * End spans only at polls, which measure all jobs. Keep one array entry free for the final
	 * span.
	 */
	if (seen->kind == OBSERVED_POLL && run_stats->now_ns - run_stats->span_from_ns >= span_ns &&
	    run_stats->flush.span_count < RUN_STATS_SPANS - 1)
		run_stats_end_span(run_stats);
}

static void run_stats_begin_attempt(struct run_stats *run_stats, const struct action *start)
{
	struct attempt_stats *attempt_stats = calloc(1, sizeof(*attempt_stats));

	if (!attempt_stats || job_map_add(&run_stats->attempts, start->job, "", attempt_stats)) {
		free(attempt_stats);
		return;
	}

	attempt_stats->time.from_ns = run_stats->now_ns;
	attempt_stats->cap_bytes = start->cap_bytes;
	attempt_stats->recorder.profile = &attempt_stats->profile;
}

static void run_stats_record_action(struct run_stats *run_stats, const struct action *action)
{
	run_stats->ending |= action->kind == ACTION_HALT || action->kind == ACTION_GIVE_UP ||
			     action->kind == ACTION_DRAIN;
	if (action->kind == ACTION_HOLD || action->kind == ACTION_RELEASE)
		run_stats->hold = action->reason;
	else if (action->kind == ACTION_PAUSE)
		run_stats->pause = action->reason;
	else if (action->kind == ACTION_START)
		run_stats_begin_attempt(run_stats, action);
}

static uint64_t interval_ns(const struct interval *interval)
{
	return interval->until_ns - interval->from_ns;
}

static void attempt_stats_add_pause(struct attempt_stats *attempt_stats, struct interval pause)
{
	struct interval *shortest = attempt_stats->pauses;

	if (attempt_stats->pause_count < RUN_STATS_PAUSES) {
		attempt_stats->pauses[attempt_stats->pause_count++] = pause;
		return;
	}

	for (size_t i = 1; i < RUN_STATS_PAUSES; i++) {
		if (interval_ns(&attempt_stats->pauses[i]) < interval_ns(shortest))
			shortest = &attempt_stats->pauses[i];
	}
	if (interval_ns(&pause) > interval_ns(shortest))
		*shortest = pause;
}

/* If a step cannot be allocated, the next step covers its time. */
static void attempt_stats_note(struct attempt_stats *attempt_stats, const struct record *record,
			       uint64_t now_ns)
{
	profile_recorder_follow(&attempt_stats->recorder, record, now_ns);
	profile_downsample(&attempt_stats->profile, RUN_STATS_STEPS);
	if (record->type != RECORD_ACTION)
		return;

	if (record->action.kind == ACTION_PAUSE) {
		attempt_stats->paused_ns = attempt_stats->paused_ns ?: now_ns;
	} else if (attempt_stats->paused_ns && action_ends_pause(&record->action)) {
		attempt_stats_add_pause(attempt_stats,
					(struct interval){ attempt_stats->paused_ns, now_ns });
		attempt_stats->paused_ns = 0;
	}
}

void run_stats_note(struct run_stats *run_stats, const struct record *record,
		    const struct run_status *status)
{
	struct span *span = &run_stats->span;
	struct attempt_stats *attempt_stats;

	if (record->type == RECORD_ACTION)
		run_stats_record_action(run_stats, &record->action);
	else
		run_stats_record_observation(run_stats, &record->observation);

	attempt_stats = job_map_data(&run_stats->attempts, record_job(record));
	if (attempt_stats)
		attempt_stats_note(attempt_stats, record, run_stats->now_ns);

	span->budget_bytes = MIN(span->budget_bytes ?: UINT64_MAX, status->budget_bytes);
	run_stats->slots = status->settings->slots;
	run_stats->running =
		run_stats->suspended ?
			0 :
			saturating_sub(status->totals->active,
				       status->totals->paused + status->settings->has_dependents);
	run_stats->bottleneck = run_stats_find_bottleneck(run_stats, status);
}

struct attempt_stats *run_stats_end_attempt(struct run_stats *run_stats, const struct action *end,
					    uint64_t now_ns)
{
	struct attempt_stats *attempt_stats = job_map_data(&run_stats->attempts, end->job);

	if (!attempt_stats)
		return NULL;

	job_map_remove(&run_stats->attempts, end->job);
	attempt_stats->time.until_ns = now_ns;
	attempt_stats_note(attempt_stats, &(struct record){ .type = RECORD_ACTION, .action = *end },
			   now_ns);
	return attempt_stats;
}

bool run_stats_take_flush(struct run_stats *run_stats, bool last, struct stats_flush *flush)
{
	if (last && run_stats->now_ns > run_stats->span_from_ns)
		run_stats_end_span(run_stats);
	if (!run_stats->flush.span_count ||
	    (!last && run_stats->now_ns - run_stats->flush_from_ns < FLUSH_MIN_NS))
		return false;

	*flush = run_stats->flush;
	run_stats->flush.span_count = 0;
	run_stats->flush_from_ns = run_stats->now_ns;
	return true;
}

void attempt_stats_free(void *attempt_stats)
{
	struct attempt_stats *stats = attempt_stats;

	if (!stats)
		return;

	stack_sampler_cancel(&stats->sampler);
	free(stats->profile.steps);
	free(stats);
}

void run_stats_free(struct run_stats *run_stats)
{
	job_map_free(&run_stats->attempts, attempt_stats_free);
}
