#include "engine/action_log.h"

#include "base/clock.h"
#include "base/timer.h"
#include "engine/messages.h"

#define NEVER UINT64_MAX

struct delayed_line {
	struct action action;
	uint64_t due_ns; /* NEVER if there is nothing left to log */
	bool was_logged; /* so its end is logged too */
};

struct action_log {
	const struct policy *policy;
	uint64_t delay_ns;
	const struct job_map *job_map;
	sd_event_source *timer;
	uint64_t timer_ns;

	/* For each kind of action, a bit for each variant that has been logged. */
	uint64_t logged[ACTION_KINDS];
	bool has_left_out;

	struct delayed_line hold;

	size_t pause_count;
	struct delayed_line pauses[]; /* one for each paused job */
};

static void action_log_wake_by(struct action_log *log, uint64_t due_ns)
{
	if (due_ns >= log->timer_ns)
		return;

	log->timer_ns = due_ns;
	timer_arm(log->timer, due_ns);
}

static void action_log_schedule(struct action_log *log, struct delayed_line *line)
{
	line->due_ns = clock_now_ns() + log->delay_ns;
	action_log_wake_by(log, line->due_ns);
}

static void action_log_write(const struct action_log *log, const struct action *action)
{
	messages_log(LOG_LEVEL_INFO, action, policy_settings(log->policy), log->job_map);
}

static bool action_log_is_routine(const struct action *action)
{
	switch (action->kind) {
	case ACTION_STOP:
	case ACTION_REQUEUE:
		return action->after_stop && action->after_stop != AFTER_STOP_FINISH;
	case ACTION_KILL:
	case ACTION_PAGE_OUT:
	case ACTION_PAGED_OUT:
		return true;
	default:
		return false;
	}
}

/* Actions of one kind that call for different remedies. */
static unsigned int action_log_variant(const struct action *action)
{
	if (action->kind == ACTION_HOLD || action->kind == ACTION_KILL)
		return action->reason;

	return action->after_stop == AFTER_STOP_REQUEUE_UNCOUNTED ? AFTER_STOP_REQUEUE :
								    action->after_stop;
}

/* Returns whether it was the first of its kind. */
static bool action_log_write_first(struct action_log *log, const struct action *action)
{
	uint64_t bit = UINT64_C(1) << action_log_variant(action);
	bool is_first = !(log->logged[action->kind] & bit);

	log->logged[action->kind] |= bit;
	if (is_first)
		action_log_write(log, action);
	else if (!log->has_left_out)
		log_line(LOG_LEVEL_INFO,
			 "further stops and waits are left out. --verbose shows each");
	log->has_left_out |= !is_first;
	return is_first;
}

static void action_log_write_hold(struct action_log *log)
{
	/* With an empty queue the hold delays nothing yet, so check again later. */
	if (!policy_totals(log->policy)->queued) {
		action_log_schedule(log, &log->hold);
		return;
	}

	log->hold.was_logged |= action_log_write_first(log, &log->hold.action);
	log->hold.due_ns = NEVER;
}

static int action_log_on_timer(UNUSED sd_event_source *source, UNUSED uint64_t due_us,
			       void *context)
{
	struct action_log *log = context;
	uint64_t now_ns = clock_now_ns();

	log->timer_ns = NEVER;
	for (size_t i = 0; i < log->pause_count; i++) {
		struct delayed_line *pause = &log->pauses[i];

		if (pause->due_ns <= now_ns) {
			pause->was_logged = action_log_write_first(log, &pause->action);
			pause->due_ns = NEVER;
		}
		action_log_wake_by(log, pause->due_ns);
	}

	if (log->hold.due_ns <= now_ns)
		action_log_write_hold(log);
	action_log_wake_by(log, log->hold.due_ns);
	return 0;
}

/*
 * The reason can change during a hold. The first line is due a second after the hold began, with
 * the latest reason. A further reason is logged only if it lasts a second itself.
 */
static void action_log_begin_hold(struct action_log *log, const struct action *hold)
{
	log->hold.action = *hold;
	if (log->hold.due_ns == NEVER || log->hold.was_logged)
		action_log_schedule(log, &log->hold);
}

static void action_log_end_hold(struct action_log *log, const struct action *release)
{
	if (log->hold.was_logged)
		action_log_write(log, release);
	log->hold.was_logged = false;
	log->hold.due_ns = NEVER;
}

static void action_log_begin_pause(struct action_log *log, const struct action *pause)
{
	/* Ctrl-Z logs one line for all jobs. */
	if (pause->reason == REASON_SUSPEND)
		return;

	log->pauses[log->pause_count] = (struct delayed_line){ .action = *pause };
	action_log_schedule(log, &log->pauses[log->pause_count++]);
}

/* A pause also ends when its job is stopped or dies. Those actions log their own lines. */
static void action_log_end_pause(struct action_log *log, const struct action *end)
{
	for (size_t i = 0; i < log->pause_count; i++) {
		if (log->pauses[i].action.job != end->job)
			continue;

		if (end->kind == ACTION_RESUME && log->pauses[i].was_logged)
			action_log_write(log, end);
		log->pauses[i] = log->pauses[--log->pause_count];
		return;
	}
}

void action_log_note(struct action_log *log, enum log_level level, const struct action *action)
{
	bool is_short = log_wants(LOG_LEVEL_INFO) && !log_wants(LOG_LEVEL_VERBOSE);

	if (is_short && level == LOG_LEVEL_INFO && action_log_is_routine(action))
		action_log_write_first(log, action);
	else
		messages_log(level, action, policy_settings(log->policy), log->job_map);
	if (!is_short)
		return;

	switch (action->kind) {
	case ACTION_HOLD:
		action_log_begin_hold(log, action);
		break;
	case ACTION_RELEASE:
		action_log_end_hold(log, action);
		break;
	case ACTION_PAUSE:
		action_log_begin_pause(log, action);
		break;
	case ACTION_RESUME:
	case ACTION_STOP:
	case ACTION_REQUEUE:
	case ACTION_FINISH:
		action_log_end_pause(log, action);
		break;
	default:
		break;
	}
}

int action_log_new(sd_event *loop, const struct policy *policy, uint64_t delay_ns,
		   const struct job_map *job_map, struct action_log **log)
{
	*log = malloc(sizeof(**log) + policy_config_max_active(policy_settings(policy)) *
					      sizeof(struct delayed_line));
	if (!*log)
		return -ENOMEM;

	**log = (struct action_log){ .policy = policy,
				     .delay_ns = delay_ns,
				     .job_map = job_map,
				     .timer_ns = NEVER,
				     .hold.due_ns = NEVER };
	return timer_add(loop, &(*log)->timer, action_log_on_timer, *log);
}

void action_log_free(struct action_log *log)
{
	if (log)
		sd_event_source_unref(log->timer);
	free(log);
}
