#include "runner/output/run_stats.h"

#include <string.h>

/* A span lasts this part of the time so far, so a run of a year has only about 7,000. */
#define SPAN_DIVISOR 500
#define SPAN_MIN_NS (90 * MS_NS) /* just under the usual poll */

/* Each chapter costs a commit. */
#define CHAPTER_MIN_NS SECOND_NS

const char *const limiter_names[LIMITERS + 1] = {
	[LIMITER_NONE] = "none",
	[LIMITER_SLOTS] = "jobs",
	[LIMITER_BUDGET] = "budget",
	[LIMITER_PRESSURE] = "pressure",
	[LIMITER_OTHERS] = "other_programs",
	[LIMITER_ALONE] = "alone",
	[LIMITER_PACING] = "pacing",
	[LIMITER_INPUT] = "input",
	[LIMITER_TAIL] = "tail",
	[LIMITER_SUSPEND] = "suspend",
};

static enum limiter chronicle_blame(enum reason reason)
{
	switch (reason) {
	case REASON_PRESSURE:
		return LIMITER_PRESSURE;
	case REASON_OTHERS:
		return LIMITER_OTHERS;
	case REASON_ALONE:
		return LIMITER_ALONE;
	case REASON_PACING:
		return LIMITER_PACING;
	default:
		return LIMITER_BUDGET;
	}
}

static enum limiter chronicle_find_limiter(const struct chronicle *chronicle,
					   const struct chronicle_scene *scene)
{
	const struct policy_totals *totals = scene->totals;

	if (chronicle->ending)
		return LIMITER_NONE;
	if (chronicle->suspended)
		return LIMITER_SUSPEND;
	if (totals->paused)
		return chronicle_blame(chronicle->pause);
	if (totals->active >= chronicle->slots)
		return totals->queued || scene->more_input ? LIMITER_SLOTS : LIMITER_NONE;
	if (!totals->queued)
		return scene->more_input ? LIMITER_INPUT : LIMITER_TAIL;

	/* The budget follows other programs down, and then a hold for it is their doing. */
	if (chronicle_blame(chronicle->hold) == LIMITER_BUDGET &&
	    scene->budget_bytes < chronicle->budget_bytes / 2)
		return LIMITER_OTHERS;

	return chronicle_blame(chronicle->hold);
}

/* Books the time since the last record, as the run stood then. */
static void chronicle_advance(struct chronicle *chronicle, uint64_t now_ns)
{
	struct limited *limited = &chronicle->chapter.limited[chronicle->limiter];
	uint64_t passed_ns = less(now_ns, chronicle->now_ns);

	chronicle->now_ns += passed_ns;
	chronicle->span.running_ns += passed_ns * chronicle->running;
	chronicle->span_limited_ns[chronicle->limiter] += passed_ns;
	limited->wall_ns += passed_ns;
	limited->idle_ns += passed_ns * less(chronicle->slots, chronicle->running);
	if (chronicle->running * 2 <= MAX(chronicle->slots, chronicle->cpus))
		limited->few_ns += passed_ns;
}

static void chronicle_end_span(struct chronicle *chronicle)
{
	uint64_t *limited_ns = chronicle->span_limited_ns;
	struct span *span = &chronicle->span;

	for (enum limiter limiter = 0; limiter < LIMITERS; limiter++) {
		if (limited_ns[limiter] > limited_ns[span->limiter])
			span->limiter = limiter;
	}

	span->until_ns = chronicle->span_from_ns = chronicle->now_ns;
	chronicle->chapter.spans[chronicle->chapter.span_count++] = *span;
	*span = (struct span){ 0 };
	memset(limited_ns, 0, sizeof(chronicle->span_limited_ns));
}

static void chronicle_note_observation(struct chronicle *chronicle, const struct observation *seen)
{
	uint64_t span_ns = MAX(SPAN_MIN_NS, seen->time_ns / SPAN_DIVISOR);

	chronicle_advance(chronicle, seen->time_ns);
	chronicle->span.peak_bytes = MAX(chronicle->span.peak_bytes, seen->peak_bytes);
	chronicle->ending |= seen->kind == OBSERVED_INTERRUPT;
	if (seen->kind == OBSERVED_SUSPEND || seen->kind == OBSERVED_CONTINUE)
		chronicle->suspended = seen->kind == OBSERVED_SUSPEND;

	/* Only a poll is sure to bring the usage of all jobs. One place stays for the last span. */
	if (seen->kind == OBSERVED_POLL && chronicle->now_ns - chronicle->span_from_ns >= span_ns &&
	    chronicle->chapter.span_count < CHRONICLE_SPANS - 1)
		chronicle_end_span(chronicle);
}

static void chronicle_begin_episode(struct chronicle *chronicle, const struct action *start)
{
	struct episode *episode = calloc(1, sizeof(*episode));

	if (!episode || roster_add(&chronicle->episodes, start->job, "", episode)) {
		free(episode);
		return;
	}

	episode->time.from_ns = chronicle->now_ns;
	episode->cap_bytes = start->limit_bytes;
	episode->course.profile = &episode->profile;
}

static void chronicle_note_action(struct chronicle *chronicle, const struct action *action)
{
	chronicle->ending |= action->kind == ACTION_HALT || action->kind == ACTION_GIVE_UP;
	if (action->kind == ACTION_HOLD || action->kind == ACTION_RELEASE)
		chronicle->hold = action->reason;
	else if (action->kind == ACTION_PAUSE)
		chronicle->pause = action->reason;
	else if (action->kind == ACTION_START)
		chronicle_begin_episode(chronicle, action);
}

static uint64_t interval_ns(const struct interval *interval)
{
	return interval->until_ns - interval->from_ns;
}

static void episode_add_pause(struct episode *episode, struct interval pause)
{
	struct interval *shortest = episode->pauses;

	if (episode->pause_count < CHRONICLE_PAUSES) {
		episode->pauses[episode->pause_count++] = pause;
		return;
	}

	for (size_t i = 1; i < CHRONICLE_PAUSES; i++) {
		if (interval_ns(&episode->pauses[i]) < interval_ns(shortest))
			shortest = &episode->pauses[i];
	}
	if (interval_ns(&pause) > interval_ns(shortest))
		*shortest = pause;
}

/* Without memory for a step, the next one covers its time. */
static void episode_note(struct episode *episode, const struct record *record, uint64_t now_ns)
{
	course_follow(&episode->course, record, now_ns);
	profile_thin(&episode->profile, CHRONICLE_STEPS);
	if (record->type != RECORD_ACTION)
		return;

	if (record->action.kind == ACTION_PAUSE) {
		episode->paused_ns = episode->paused_ns ?: now_ns;
	} else if (episode->paused_ns && record->action.kind != ACTION_MEASURE) {
		episode_add_pause(episode, (struct interval){ episode->paused_ns, now_ns });
		episode->paused_ns = 0;
	}
}

void chronicle_note(struct chronicle *chronicle, const struct record *record,
		    const struct chronicle_scene *scene)
{
	struct span *span = &chronicle->span;
	struct episode *episode;

	if (record->type == RECORD_HEADER) {
		chronicle->slots = record->config.slots;
		chronicle->budget_bytes = record->config.budget_bytes;
		return;
	}

	if (record->type == RECORD_ACTION)
		chronicle_note_action(chronicle, &record->action);
	else
		chronicle_note_observation(chronicle, &record->observation);

	episode = roster_data(&chronicle->episodes, record_job(record));
	if (episode)
		episode_note(episode, record, chronicle->now_ns);

	span->budget_bytes = MIN(span->budget_bytes ?: UINT64_MAX, scene->budget_bytes);
	chronicle->running =
		chronicle->suspended ? 0 : less(scene->totals->active, scene->totals->paused);
	chronicle->limiter = chronicle_find_limiter(chronicle, scene);
}

struct episode *chronicle_end_episode(struct chronicle *chronicle, const struct action *end,
				      uint64_t now_ns)
{
	struct episode *episode = roster_data(&chronicle->episodes, end->job);

	if (!episode)
		return NULL;

	roster_remove(&chronicle->episodes, end->job);
	episode->time.until_ns = now_ns;
	episode_note(episode, &(struct record){ .type = RECORD_ACTION, .action = *end }, now_ns);
	return episode;
}

bool chronicle_take_chapter(struct chronicle *chronicle, bool last, struct chapter *chapter)
{
	if (last && chronicle->now_ns > chronicle->span_from_ns)
		chronicle_end_span(chronicle);
	if (!chronicle->chapter.span_count ||
	    (!last && chronicle->now_ns - chronicle->chapter_from_ns < CHAPTER_MIN_NS))
		return false;

	*chapter = chronicle->chapter;
	chronicle->chapter.span_count = 0;
	chronicle->chapter_from_ns = chronicle->now_ns;
	return true;
}

void episode_free(void *episode)
{
	if (episode)
		free(((struct episode *)episode)->profile.steps);
	free(episode);
}

void chronicle_free(struct chronicle *chronicle)
{
	roster_free(&chronicle->episodes, episode_free);
}
