#include "engine/delayed_log.h"

#include "base/clock.h"
#include "base/timer.h"
#include "engine/messages.h"

#define NEVER UINT64_MAX

struct delayed_line {
	struct action action;
	uint64_t due_ns; /* NEVER if there is nothing left to log */
};

struct delayed_log {
	const struct policy *policy;
	uint64_t delay_ns;
	const struct job_map *job_map;
	sd_event_source *timer;
	uint64_t timer_ns;

	struct delayed_line hold;
	uint64_t logged_reasons; /* one bit for each reason logged during the current hold */

	size_t pause_count;
	struct delayed_line pauses[]; /* one for each paused job */
};

static void delayed_log_wake_by(struct delayed_log *log, uint64_t due_ns)
{
	if (due_ns >= log->timer_ns)
		return;

	log->timer_ns = due_ns;
	timer_arm(log->timer, due_ns);
}

static void delayed_log_schedule(struct delayed_log *log, struct delayed_line *line)
{
	line->due_ns = clock_now_ns() + log->delay_ns;
	delayed_log_wake_by(log, line->due_ns);
}

static void delayed_log_write(const struct delayed_log *log, const struct action *action)
{
	messages_log(LOG_LEVEL_INFO, action, policy_settings(log->policy), log->job_map);
}

static void delayed_log_write_hold(struct delayed_log *log)
{
	uint64_t reason_bit = UINT64_C(1) << log->hold.action.reason;

	/* With an empty queue the hold delays nothing yet, so check again later. */
	if (!policy_totals(log->policy)->queued) {
		delayed_log_schedule(log, &log->hold);
		return;
	}

	if (!(log->logged_reasons & reason_bit))
		delayed_log_write(log, &log->hold.action);
	log->logged_reasons |= reason_bit;
	log->hold.due_ns = NEVER;
}

static int delayed_log_on_timer(UNUSED sd_event_source *source, UNUSED uint64_t due_us,
				void *context)
{
	struct delayed_log *log = context;
	uint64_t now_ns = clock_now_ns();

	log->timer_ns = NEVER;
	for (size_t i = 0; i < log->pause_count; i++) {
		struct delayed_line *pause = &log->pauses[i];

		if (pause->due_ns <= now_ns) {
			delayed_log_write(log, &pause->action);
			pause->due_ns = NEVER;
		}
		delayed_log_wake_by(log, pause->due_ns);
	}

	if (log->hold.due_ns <= now_ns)
		delayed_log_write_hold(log);
	delayed_log_wake_by(log, log->hold.due_ns);
	return 0;
}

/*
 * The reason can change during a hold. The first line is due a second after the hold began, with
 * the latest reason. A further reason is logged only if it lasts a second itself.
 */
static void delayed_log_begin_hold(struct delayed_log *log, const struct action *hold)
{
	log->hold.action = *hold;
	if (log->hold.due_ns == NEVER || log->logged_reasons)
		delayed_log_schedule(log, &log->hold);
}

static void delayed_log_end_hold(struct delayed_log *log, const struct action *release)
{
	if (log->logged_reasons)
		delayed_log_write(log, release);
	log->logged_reasons = 0;
	log->hold.due_ns = NEVER;
}

static void delayed_log_begin_pause(struct delayed_log *log, const struct action *pause)
{
	/* Ctrl-Z logs one line for all jobs. */
	if (pause->reason == REASON_SUSPEND)
		return;

	log->pauses[log->pause_count].action = *pause;
	delayed_log_schedule(log, &log->pauses[log->pause_count++]);
}

/* A pause also ends when its job is stopped or dies. Those actions log their own lines. */
static void delayed_log_end_pause(struct delayed_log *log, const struct action *end)
{
	for (size_t i = 0; i < log->pause_count; i++) {
		if (log->pauses[i].action.job != end->job)
			continue;

		if (end->kind == ACTION_RESUME && log->pauses[i].due_ns == NEVER)
			delayed_log_write(log, end);
		log->pauses[i] = log->pauses[--log->pause_count];
		return;
	}
}

void delayed_log_note(struct delayed_log *log, const struct action *action)
{
	if (!log_wants(LOG_LEVEL_INFO) || log_wants(LOG_LEVEL_VERBOSE))
		return;

	switch (action->kind) {
	case ACTION_HOLD:
		delayed_log_begin_hold(log, action);
		break;
	case ACTION_RELEASE:
		delayed_log_end_hold(log, action);
		break;
	case ACTION_PAUSE:
		delayed_log_begin_pause(log, action);
		break;
	case ACTION_RESUME:
	case ACTION_STOP:
	case ACTION_REQUEUE:
	case ACTION_FINISH:
		delayed_log_end_pause(log, action);
		break;
	default:
		break;
	}
}

int delayed_log_new(sd_event *loop, const struct policy *policy, uint64_t delay_ns,
		    const struct job_map *job_map, struct delayed_log **log)
{
	*log = malloc(sizeof(**log) + policy_config_max_active(policy_settings(policy)) *
					      sizeof(struct delayed_line));
	if (!*log)
		return -ENOMEM;

	**log = (struct delayed_log){ .policy = policy,
				      .delay_ns = delay_ns,
				      .job_map = job_map,
				      .timer_ns = NEVER,
				      .hold.due_ns = NEVER };
	return timer_add(loop, &(*log)->timer, delayed_log_on_timer, *log);
}

void delayed_log_free(struct delayed_log *log)
{
	if (log)
		sd_event_source_unref(log->timer);
	free(log);
}
