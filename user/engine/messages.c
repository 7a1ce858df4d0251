#include "engine/messages.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"

struct formatter {
	const struct action *action;
	const struct policy_config *config;
	const char *name, *other;
	const char *deed; /* what has made the job irreversible */
	struct action_message *out;
};

#define DISTURBED "it was suspended or interrupted in a way that it could notice"
#define FIGURES(action) PART((action)->usage_bytes, (action)->limit_bytes)

PRINTF(2) static void append(const struct formatter *formatter, const char *format, ...)
{
	size_t length = strlen(formatter->out->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(formatter->out->text + length, sizeof(formatter->out->text) - length, format,
		  arguments);
	va_end(arguments);
}

static void messages_start(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "started %s", formatter->name);
	if (action->items > 1)
		append(formatter, " and %" PRIu64 " more", action->items - 1);
	if (action->attempt > 1)
		append(formatter, " (attempt %" PRIu64 ", %s reserved)", action->attempt,
		       SIZE(action->reserved_bytes));
}

static void messages_hold(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "holding new jobs: ");
	switch (action->reason) {
	case REASON_PROJECTION:
		append(formatter, "usage is projected to reach %s within %s", FIGURES(action),
		       DURATION(2 * formatter->config->poll_ns));
		break;
	case REASON_RESERVATION:
		append(formatter, "starting %s would bring reservations to %s", formatter->name,
		       FIGURES(action));
		break;
	case REASON_SWAP:
	case REASON_HUGETLB:
		append(formatter, "starting %s would bring reservations to %s of %s",
		       formatter->name, FIGURES(action),
		       action->reason == REASON_SWAP ? "swap" : "huge pages");
		break;
	case REASON_PRESSURE:
		append(formatter, "memory pressure is %g%% (--pressure %g)",
		       (double)action->pressure / 100, (double)formatter->config->pressure / 100);
		break;
	case REASON_PACING:
		append(formatter,
		       "only one starts per poll until a job has finished or its usage is steady");
		break;
	case REASON_ALONE:
		append(formatter, "%s must run alone, with the whole budget of %s", formatter->name,
		       SIZE(formatter->config->budget_bytes));
		break;
	case REASON_OTHERS:
		append(formatter, "other programs leave only %s for %s", SIZE(action->limit_bytes),
		       formatter->name);
		break;
	case REASON_PEERS:
		append(formatter, "%s waits for other runs, and this run's share is %s",
		       formatter->name, SIZE(action->limit_bytes));
		break;
	case REASON_SURVIVOR:
		append(formatter, "%s has survived SIGKILL", formatter->name);
		break;
	default:
		append(formatter, "earlier jobs need room to grow first");
		if (action->usage_bytes)
			append(formatter, " (%s is needed)", FIGURES(action));
		break;
	}
}

static void messages_pause(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "paused %s: ", formatter->name);
	if (action->reason == REASON_SUSPEND) {
		append(formatter, "highwater is suspended");
		return;
	}

	if (action->reason == REASON_GIVE_WAY)
		append(formatter, "it uses %s and cannot be run again, and %s is kept for %s",
		       SIZE(action->usage_bytes), SIZE(action->limit_bytes),
		       action->needy_job ? formatter->other : "an older one");
	else if (action->reason == REASON_OTHERS)
		append(formatter, "the jobs use %s, and other programs leave only %s",
		       PAST(action->usage_bytes, action->limit_bytes), SIZE(action->limit_bytes));
	else
		append(formatter, "the jobs use %s of a %s budget", SIZE(action->usage_bytes),
		       SIZE(action->limit_bytes));
}

static void messages_resume(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "resumed %s", formatter->name);
	if (action->reason == REASON_FALSE_ALARM)
		append(formatter, " after a false alarm: it uses %s, which is within its limits",
		       SIZE(action->usage_bytes));
	if (action->reason != REASON_BUDGET)
		return;

	append(formatter, " after %s: the jobs use %s", DURATION(action->paused_ns),
	       FIGURES(action));
}

/* Mentions shmem if it is a large part of the usage, because no process's RSS may show it. */
static void messages_shmem(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	if (action->shmem_bytes > action->usage_bytes / 10)
		append(formatter, " (%s in shmem)", SIZE(action->shmem_bytes));
}

static void messages_cap(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "stopped %s: it reached %s", formatter->name,
	       PAST(action->usage_bytes, action->limit_bytes));
	messages_shmem(formatter);
	append(formatter, ", past its cap of %s", SIZE(action->limit_bytes));
	if (action->after_stop == AFTER_STOP_FINISH)
		append(formatter, ". Raise --mem");
	else
		append(formatter, "; will run again with a cap of %s (--grow)",
		       SIZE(action->grown_bytes));
}

/* A root's large processes are units, so what is left of it is many small things. */
static void messages_too_big(const struct formatter *formatter)
{
	const struct action *action = formatter->action;
	uint64_t others_bytes = saturating_sub(action->usage_bytes, action->own_bytes);

	if (action->is_root)
		append(formatter,
		       "stopped %s: its small processes and its files in memory reached %s together",
		       formatter->name, SIZE(action->own_bytes));
	else if (action->reason == REASON_TOO_BIG || others_bytes < action->own_bytes / 10)
		append(formatter, "%s is too big: it reached %s alone", formatter->name,
		       SIZE(action->own_bytes));
	else
		append(formatter,
		       "%s does not fit: it reached %s, beside %s that cannot be run again",
		       formatter->name, SIZE(action->own_bytes), SIZE(others_bytes));
	messages_shmem(formatter);
	append(formatter, ". ");
	if (formatter->config->budget_given &&
	    formatter->config->budget_bytes < action->ceiling_bytes)
		append(formatter, "Raise --budget (up to %s)", SIZE(action->ceiling_bytes));
	else
		append(formatter,
		       "That is all the memory available: free some, or lower --reserve (%s)",
		       SIZE(formatter->config->reserve_bytes));
	if (action->is_root || others_bytes >= action->own_bytes / 10)
		append(formatter, ", or run fewer at a time");
	if (!action->is_root && action->reason == REASON_NO_ROOM &&
	    others_bytes >= action->own_bytes / 10 && !formatter->config->swap_budget_bytes)
		append(formatter, ". With swap, the others would have been paged out for it");
}

static void messages_stop_cause(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	switch (action->reason) {
	case REASON_ROOM:
		append(formatter, "%s needs room", formatter->other);
		/* Otherwise it needs the room to come back from swap. */
		if (action->usage_bytes >= action->limit_bytes / 10 * 9)
			append(formatter, ", and the jobs use %s", FIGURES(action));
		break;
	case REASON_PROJECTION:
		append(formatter, "usage is projected to reach %s", FIGURES(action));
		break;
	case REASON_OTHERS:
		append(formatter, "other programs have taken memory, and the jobs use %s",
		       FIGURES(action));
		break;
	case REASON_PEERS:
		append(formatter,
		       "an older job of another run needs room, and this run uses %s with a share of %s",
		       SIZE(action->usage_bytes), SIZE(action->limit_bytes));
		break;
	case REASON_MAX_WAIT:
		append(formatter, "it has been paused for %s (--max-wait), and the jobs use %s",
		       DURATION(formatter->config->max_wait_ns), FIGURES(action));
		break;
	case REASON_KILL_LINE:
		append(formatter, "it grew by %s (--margin) after the brake came on, to %s",
		       SIZE(action->limit_bytes), SIZE(action->usage_bytes));
		break;
	case REASON_DAEMON:
		append(formatter, "highwaterd found the host short of memory, with this job at %s",
		       SIZE(action->usage_bytes));
		break;
	case REASON_UNPAUSABLE:
		append(formatter,
		       "the jobs use %s, and this one cannot be paused (it is being traced, or ptrace is not allowed)",
		       FIGURES(action));
		break;
	case REASON_OOM:
		append(formatter,
		       "the kernel's OOM killer killed one of its processes, with the job at %s",
		       SIZE(action->usage_bytes));
		break;
	default:
		append(formatter, "the jobs use %s", FIGURES(action));
		break;
	}
}

static void messages_stop_for_memory(const struct formatter *formatter)
{
	const struct action *action = formatter->action;
	bool youngest = action->reason == REASON_PROJECTION ||
			(action->reason == REASON_ROOM && action->job > action->needy_job);

	append(formatter, "%s %s (%s%s lost): ",
	       action->is_unit && action->after_stop != AFTER_STOP_FINISH ? "rewound" : "stopped",
	       formatter->name, youngest ? "youngest, " : "", DURATION(action->duration_ns));
	messages_stop_cause(formatter);
	if (action->page_out_ns && action->after_stop != AFTER_STOP_FINISH &&
	    action->page_out_ns >= action->duration_ns)
		append(formatter, "; paging it out would cost %s", DURATION(action->page_out_ns));

	if (action->after_stop == AFTER_STOP_REQUEUE_UNCOUNTED)
		append(formatter, "; will run again when there is room");
	else if (action->after_stop == AFTER_STOP_REQUEUE_ALONE)
		append(formatter,
		       "; will run again, alone (stop %" PRIu64 ", --max-stops %" PRIu64 ")",
		       action->stops, formatter->config->max_stops);
	else if (action->after_stop == AFTER_STOP_REQUEUE)
		append(formatter,
		       "; will run again (stop %" PRIu64 "; after %" PRIu64 " it runs alone)",
		       action->stops, formatter->config->max_stops);
}

static void messages_page_out(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "paging out %s (%s, which costs about %s", formatter->name,
	       SIZE(action->own_bytes), DURATION(action->page_out_ns));
	if (action->duration_ns)
		append(formatter, "; a stop would lose %s", DURATION(action->duration_ns));
	append(formatter, "): ");
	messages_stop_cause(formatter);
}

/* Whether most of it is still there. */
static bool messages_is_stuck(const struct action *paged_out)
{
	return paged_out->usage_bytes > paged_out->own_bytes / 2;
}

static void messages_paged_out(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	if (messages_is_stuck(action))
		append(formatter,
		       "%s keeps %s after paging out: that is locked, shared or incompressible, or the swap is full or too slow",
		       formatter->name, PART(action->usage_bytes, action->own_bytes));
	else
		append(formatter, "paged out %s in %s, and %s is left", formatter->name,
		       DURATION(action->duration_ns), SIZE(action->usage_bytes));
}

static void messages_run_again(const struct formatter *formatter)
{
	append(formatter, "; will run again%s",
	       formatter->action->after_stop == AFTER_STOP_REQUEUE_ALONE ?
		       ", alone and with only the kill line" :
		       "");
}

static void messages_stop(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	if (action->after_stop == AFTER_STOP_SPLIT) {
		append(formatter,
		       "stopped %s and %" PRIu64
		       " more (%s lost): memory use is %s; the chunk will run again in two halves",
		       formatter->name, action->items - 1, DURATION(action->duration_ns),
		       FIGURES(action));
		return;
	}

	switch (action->reason) {
	case REASON_TIMEOUT:
		append(formatter, "stopped %s: it has run for %s (--timeout)", formatter->name,
		       DURATION(action->duration_ns));
		break;
	case REASON_RESERVATION:
		append(formatter, "%s waits at its start until there is room", formatter->name);
		break;
	case REASON_NO_ROOM:
	case REASON_TOO_BIG:
		messages_too_big(formatter);
		break;
	case REASON_CAP:
		messages_cap(formatter);
		break;
	case REASON_DISTURBED:
		append(formatter, "stopped %s (%s lost): " DISTURBED, formatter->name,
		       DURATION(action->duration_ns));
		messages_run_again(formatter);
		break;
	case REASON_INTERRUPT:
		append(formatter, "stopped %s: the run is ending", formatter->name);
		break;
	case REASON_CANCELLED:
		append(formatter, "stopped %s: it was cancelled", formatter->name);
		break;
	case REASON_LEFTOVERS:
		append(formatter, "stopped what %s left running: it had %s (--grace) to end",
		       formatter->name, DURATION(formatter->config->grace_ns));
		break;
	default:
		messages_stop_for_memory(formatter);
		break;
	}
}

static void messages_kill(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "killed %s", formatter->name);
	if (action->reason == REASON_GRACE)
		append(formatter, ": it was still running %s (--grace) after SIGTERM",
		       DURATION(action->grace_ns));
	else if (action->reason == REASON_KILL_LINE)
		append(formatter, ": it kept growing after SIGTERM, to %s",
		       SIZE(action->usage_bytes));
}

static void messages_finish(const struct formatter *formatter)
{
	const struct action *action = formatter->action;
	int status = (int)action->status;

	if (action->reason == REASON_CANCELLED && !action->duration_ns) {
		append(formatter, "%s was cancelled while it was queued", formatter->name);
		return;
	}

	if (action->irreversible) {
		append(formatter, "%s %s after it had %s. Check that before it runs again",
		       formatter->name,
		       action->reason == REASON_IRREVERSIBLE ?
			       "is not repeated, and has failed: it was cut short" :
			       "was cut short",
		       formatter->deed);
		if (action->reason == REASON_IRREVERSIBLE)
			append(formatter, ", or give --safe-to-repeat");
		return;
	}

	if (action->reason != REASON_FAILED) {
		append(formatter, "%s %s after %s, peak %s", formatter->name,
		       action->reason == REASON_DONE ? "done" : "ended",
		       DURATION(action->duration_ns), SIZE(action->peak_bytes));
		return;
	}

	if (WIFSIGNALED(status))
		append(formatter, "%s failed: killed by signal %d (%s)", formatter->name,
		       WTERMSIG(status), sigdescr_np(WTERMSIG(status)) ?: "real-time");
	else
		append(formatter, "%s failed: exit status %d", formatter->name,
		       WEXITSTATUS(status));
}

static void messages_requeue(const struct formatter *formatter)
{
	if (formatter->action->reason == REASON_FAILED) {
		messages_finish(formatter);
		append(formatter, "; trying again (--retries)");
		return;
	}

	if (formatter->action->reason == REASON_REAPER_DIED) {
		append(formatter, "%s was killed with its reaper; will run again", formatter->name);
		return;
	}

	if (formatter->action->after_stop) {
		append(formatter, "discarded the result of %s: %s", formatter->name,
		       formatter->action->reason == REASON_DISTURBED ?
			       DISTURBED :
			       "it failed after a pause, which may be the cause");
		messages_run_again(formatter);
		return;
	}

	append(formatter, "%s is back in the queue, reserving %s", formatter->name,
	       SIZE(formatter->action->next_reservation_bytes));
}

static void messages_give_up(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "giving up after %s without progress (--pressure-grace): ",
	       DURATION(action->stalled_ns));
	if (action->reason == REASON_SURVIVOR)
		append(formatter, "a job has survived SIGKILL");
	else
		append(formatter, "other programs leave the jobs %s",
		       PART(action->room_bytes, action->ceiling_bytes));
}

/* These concern the whole run. */
static void messages_about_run(const struct formatter *formatter)
{
	switch (formatter->action->kind) {
	case ACTION_STALLED:
		append(formatter,
		       "%s needs room, but idle jobs hold it (%s). If nothing runs for %s, one will be killed",
		       formatter->name, FIGURES(formatter->action),
		       DURATION(formatter->action->duration_ns));
		break;
	case ACTION_HOLD_SPAWNERS:
		append(formatter, "holding the processes that start more, until fewer wait");
		break;
	case ACTION_RELEASE:
		append(formatter, "no longer holding new jobs");
		break;
	case ACTION_ESCAPE:
		append(formatter,
		       "memory pressure is still %g%% after %s with no job running (--pressure-grace): starting one at a time",
		       (double)formatter->action->pressure / 100,
		       DURATION(formatter->config->pressure_grace_ns));
		break;
	case ACTION_SET_SLOTS:
		append(formatter, "now %" PRIu64 " job%s at a time", formatter->action->slots,
		       text_plural(formatter->action->slots));
		break;
	case ACTION_SET_BUDGET:
		append(formatter, "the budget is now %s", SIZE(formatter->action->limit_bytes));
		break;
	case ACTION_DRAIN:
		append(formatter, "draining: starting no more jobs");
		break;
	case ACTION_HALT:
		append(formatter, "--halt: after %s, %s", formatter->name,
		       formatter->config->halt_now ? "stopping every job" :
						     "starting no more jobs");
		break;
	default:
		break;
	}
}

static void messages_by_kind(const struct formatter *formatter)
{
	switch (formatter->action->kind) {
	case ACTION_START:
		messages_start(formatter);
		break;
	case ACTION_HOLD:
		messages_hold(formatter);
		break;
	case ACTION_PAUSE:
		messages_pause(formatter);
		break;
	case ACTION_RESUME:
		messages_resume(formatter);
		break;
	case ACTION_STOP:
		messages_stop(formatter);
		break;
	case ACTION_KILL:
		messages_kill(formatter);
		break;
	case ACTION_FINISH:
		messages_finish(formatter);
		break;
	case ACTION_GIVE_UP:
		messages_give_up(formatter);
		break;
	case ACTION_SURVIVOR:
		append(formatter,
		       "%s has survived SIGKILL, holding %s: a process is stuck in the kernel, or highwater may not signal it",
		       formatter->name, SIZE(formatter->action->usage_bytes));
		break;
	case ACTION_SHMEM_LEFT:
		append(formatter,
		       "%s has left %s in shmem (a tmpfs such as /dev/shm), which stopping the job did not free: delete its files",
		       formatter->name, SIZE(formatter->action->shmem_bytes));
		break;
	case ACTION_DISTURBED:
		append(formatter,
		       "%s could not be parked cleanly: " DISTURBED ", so check its result",
		       formatter->name);
		break;
	case ACTION_IRREVERSIBLE:
		append(formatter, "%s has %s, so it may be paused but will not be run again",
		       formatter->name, formatter->deed);
		break;
	case ACTION_REQUEUE:
		messages_requeue(formatter);
		break;
	case ACTION_PAGE_OUT:
		messages_page_out(formatter);
		break;
	case ACTION_PAGED_OUT:
		messages_paged_out(formatter);
		break;
	default:
		messages_about_run(formatter);
		break;
	}
}

void messages_for_action(const struct action *action, const struct policy_config *config,
			 const struct job_map *job_map, struct action_message *message)
{
	const struct formatter formatter = { .action = action,
					     .config = config,
					     .name = job_map_name(job_map, action->job),
					     .other = job_map_name(job_map, action->needy_job),
					     .deed = job_map_note(job_map, action->job) ?:
							     "done what cannot be undone",
					     .out = message };

	message->text[0] = '\0';
	messages_by_kind(&formatter);
}

static enum log_level messages_stop_level(const struct action *stop)
{
	if (stop->reason == REASON_INTERRUPT || stop->reason == REASON_RESERVATION)
		return LOG_LEVEL_VERBOSE;
	if (stop->after_stop == AFTER_STOP_FINISH && stop->reason != REASON_LEFTOVERS)
		return LOG_LEVEL_ERROR;

	return LOG_LEVEL_INFO;
}

enum log_level messages_level(const struct action *action)
{
	bool failed = action->reason == REASON_FAILED;
	bool escalated = action->reason == REASON_GRACE || action->reason == REASON_KILL_LINE;

	switch (action->kind) {
	case ACTION_STOP:
		return messages_stop_level(action);
	case ACTION_KILL:
		return escalated ? LOG_LEVEL_INFO : LOG_LEVEL_VERBOSE;
	case ACTION_REQUEUE:
		return failed || action->after_stop || action->reason == REASON_REAPER_DIED ?
			       LOG_LEVEL_INFO :
			       LOG_LEVEL_VERBOSE;
	case ACTION_FINISH:
		if (action->irreversible ||
		    (action->reason == REASON_CANCELLED && !action->duration_ns))
			return LOG_LEVEL_ERROR;

		return failed ? LOG_LEVEL_ERROR : LOG_LEVEL_VERBOSE;
	case ACTION_GIVE_UP:
	case ACTION_SURVIVOR:
	case ACTION_SHMEM_LEFT:
	case ACTION_DISTURBED:
		return LOG_LEVEL_ERROR;
	case ACTION_PAGED_OUT:
		return messages_is_stuck(action) ? LOG_LEVEL_INFO : LOG_LEVEL_VERBOSE;
	case ACTION_PAGE_OUT:
	case ACTION_STALLED:
	case ACTION_ESCAPE:
	case ACTION_HALT:
	case ACTION_SET_SLOTS:
	case ACTION_SET_BUDGET:
	case ACTION_DRAIN:
		return LOG_LEVEL_INFO;
	default:
		return LOG_LEVEL_VERBOSE;
	}
}

void messages_log(enum log_level level, const struct action *action,
		  const struct policy_config *config, const struct job_map *job_map)
{
	struct action_message message;

	if (!log_wants(level))
		return;

	messages_for_action(action, config, job_map, &message);
	if (*message.text)
		log_line(level, "%s", message.text);
}
