#include "runner/messages.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"

struct formatter {
	const struct action *action;
	const struct policy_config *config;
	const char *name, *other;
	struct action_message *out;
};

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

static enum log_level messages_start(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "started %s", formatter->name);
	if (action->items > 1)
		append(formatter, " and %" PRIu64 " more", action->items - 1);
	if (action->attempt > 1)
		append(formatter, " (attempt %" PRIu64 ", %s reserved)", action->attempt,
		       SIZE(action->reserved_bytes));
	return LOG_LEVEL_VERBOSE;
}

static enum log_level messages_hold(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "holding new jobs: ");
	switch (action->reason) {
	case REASON_PROJECTION:
		append(formatter, "usage is projected to reach %s within %s", FIGURES(action),
		       DURATION(2 * formatter->config->poll_ns));
		break;
	case REASON_RESERVATION:
		append(formatter, "with %s, jobs would reserve %s", formatter->name,
		       FIGURES(action));
		break;
	case REASON_SWAP:
	case REASON_HUGETLB:
		append(formatter, "with %s, jobs would reserve %s of %s", formatter->name,
		       FIGURES(action), action->reason == REASON_SWAP ? "swap" : "huge pages");
		break;
	case REASON_PRESSURE:
		append(formatter, "memory pressure is %g%% (--pressure %g)",
		       (double)action->pressure / 100, (double)formatter->config->pressure / 100);
		break;
	case REASON_PACING:
		append(formatter,
		       "one starts at each poll, until some job has finished or levelled off");
		return LOG_LEVEL_VERBOSE;
	case REASON_ALONE:
		append(formatter, "%s is to run alone, with the whole budget of %s",
		       formatter->name, SIZE(formatter->config->budget_bytes));
		break;
	case REASON_OTHERS:
		append(formatter, "other programs leave only %s for %s", SIZE(action->limit_bytes),
		       formatter->name);
		break;
	case REASON_SURVIVOR:
		append(formatter, "%s has not died", formatter->name);
		break;
	default:
		/* The pause or the stop that causes this has just said as much. */
		append(formatter, "waiting for room, at %s", FIGURES(action));
		return LOG_LEVEL_VERBOSE;
	}
	return action->queued_jobs && !action->repeated ? LOG_LEVEL_INFO : LOG_LEVEL_VERBOSE;
}

static enum log_level messages_pause(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "paused %s: ", formatter->name);
	if (action->reason == REASON_SUSPEND) {
		append(formatter, "highwater is suspended");
		return LOG_LEVEL_VERBOSE;
	}

	append(formatter, "it grew with usage at %s", FIGURES(action));
	if (action->reason == REASON_OTHERS)
		append(formatter, ", all that other programs leave");
	return LOG_LEVEL_INFO;
}

static enum log_level messages_resume(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "resumed %s", formatter->name);
	if (action->reason == REASON_FALSE_ALARM)
		append(formatter, " after a brake: at a measured %s, it is past no line",
		       SIZE(action->usage_bytes));
	if (action->reason != REASON_BUDGET)
		return LOG_LEVEL_VERBOSE;

	append(formatter, " after %s: usage is %s", DURATION(action->paused_ns), FIGURES(action));
	return LOG_LEVEL_INFO;
}

/* Memory that shows in no process's RSS is worth naming. */
static void messages_shmem(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	if (action->shmem_bytes > action->usage_bytes / 10)
		append(formatter, " (%s in shmem)", SIZE(action->shmem_bytes));
}

static enum log_level messages_cap(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "stopped %s: it reached %s", formatter->name,
	       PAST(action->usage_bytes, action->limit_bytes));
	messages_shmem(formatter);
	append(formatter, ", past its cap of %s", SIZE(action->limit_bytes));
	if (action->after_stop == AFTER_STOP_FINISH) {
		append(formatter, ". Raise --mem");
		return LOG_LEVEL_ERROR;
	}

	append(formatter, "; requeued with a cap of %s (--grow)", SIZE(action->grown_bytes));
	return LOG_LEVEL_INFO;
}

static void messages_too_big(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "%s is too big: it reached %s alone", formatter->name,
	       SIZE(action->usage_bytes));
	messages_shmem(formatter);
	append(formatter, ". ");
	if (formatter->config->budget_given &&
	    formatter->config->budget_bytes < action->ceiling_bytes)
		append(formatter, "Raise --budget (up to %s)", SIZE(action->ceiling_bytes));
	else
		append(formatter,
		       "That is all the memory available: free some, or lower --reserve (%s)",
		       SIZE(formatter->config->reserve_bytes));
}

static void messages_stop_cause(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	switch (action->reason) {
	case REASON_ROOM:
		append(formatter, "%s needs room at %s", formatter->other, FIGURES(action));
		break;
	case REASON_PROJECTION:
		append(formatter, "usage is projected to reach %s", FIGURES(action));
		break;
	case REASON_OTHERS:
		append(formatter, "other programs have taken memory, and usage is %s",
		       FIGURES(action));
		break;
	case REASON_MAX_WAIT:
		append(formatter, "it has been paused for %s (--max-wait), at %s",
		       DURATION(formatter->config->max_wait_ns), FIGURES(action));
		break;
	case REASON_KILL_LINE:
		append(formatter, "it grew by %s (--margin) after its brake, to %s",
		       SIZE(action->limit_bytes), SIZE(action->usage_bytes));
		break;
	case REASON_DAEMON:
		append(formatter, "highwaterd found the host short of memory, with this job at %s",
		       SIZE(action->usage_bytes));
		break;
	case REASON_OOM:
		append(formatter, "the kernel's OOM killer took one of its processes, at %s",
		       SIZE(action->usage_bytes));
		break;
	default:
		append(formatter, "usage is %s", FIGURES(action));
		break;
	}
}

static enum log_level messages_stop_for_memory(const struct formatter *formatter)
{
	const struct action *action = formatter->action;
	bool youngest = action->reason == REASON_ROOM || action->reason == REASON_PROJECTION;

	append(formatter, "stopped %s (%s%s lost): ", formatter->name, youngest ? "youngest, " : "",
	       DURATION(action->duration_ns));
	messages_stop_cause(formatter);

	if (action->after_stop == AFTER_STOP_FINISH)
		return LOG_LEVEL_ERROR;

	if (action->after_stop == AFTER_STOP_REQUEUE_UNCOUNTED)
		append(formatter, "; requeued until there is room");
	else
		append(formatter, "; requeued (%" PRIu64 " of %" PRIu64 ")%s", action->stops,
		       formatter->config->max_stops,
		       action->after_stop == AFTER_STOP_REQUEUE_ALONE ? ", to run alone" : "");
	return LOG_LEVEL_INFO;
}

static enum log_level messages_stop(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	if (action->after_stop == AFTER_STOP_SPLIT) {
		append(formatter,
		       "stopped %s and %" PRIu64
		       " more (%s lost): usage is %s; the batch is cut in halves",
		       formatter->name, action->items - 1, DURATION(action->duration_ns),
		       FIGURES(action));
		return LOG_LEVEL_INFO;
	}

	switch (action->reason) {
	case REASON_TIMEOUT:
		append(formatter, "stopped %s: it has run for %s (--timeout)", formatter->name,
		       DURATION(action->duration_ns));
		return LOG_LEVEL_ERROR;
	case REASON_TOO_BIG:
		messages_too_big(formatter);
		return LOG_LEVEL_ERROR;
	case REASON_CAP:
		return messages_cap(formatter);
	case REASON_INTERRUPT:
		append(formatter, "stopped %s: the run is ending", formatter->name);
		return LOG_LEVEL_VERBOSE;
	case REASON_LEFTOVERS:
		append(formatter,
		       "stopped what %s left running, %s (--grace) after its command ended",
		       formatter->name, DURATION(formatter->config->grace_ns));
		return LOG_LEVEL_INFO;
	default:
		return messages_stop_for_memory(formatter);
	}
}

static enum log_level messages_kill(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "killed %s", formatter->name);
	if (action->reason == REASON_GRACE)
		append(formatter, ": it was still there %s (--grace) after SIGTERM",
		       DURATION(action->grace_ns));
	else if (action->reason == REASON_KILL_LINE)
		append(formatter, ": it kept growing after SIGTERM, to %s",
		       SIZE(action->usage_bytes));
	else
		return LOG_LEVEL_VERBOSE;

	return LOG_LEVEL_INFO;
}

static enum log_level messages_finish(const struct formatter *formatter)
{
	const struct action *action = formatter->action;
	int status = (int)action->status;

	if (action->reason != REASON_FAILED) {
		append(formatter, "%s %s after %s, peak %s", formatter->name,
		       action->reason == REASON_DONE ? "done" : "ended",
		       DURATION(action->duration_ns), SIZE(action->peak_bytes));
		return LOG_LEVEL_VERBOSE;
	}

	if (WIFSIGNALED(status))
		append(formatter, "%s failed: killed by signal %d (%s)", formatter->name,
		       WTERMSIG(status), sigdescr_np(WTERMSIG(status)) ?: "real-time");
	else
		append(formatter, "%s failed: exit status %d", formatter->name,
		       WEXITSTATUS(status));

	/* exec passes the status on, and adds nothing to it. */
	return formatter->config->is_exec ? LOG_LEVEL_VERBOSE : LOG_LEVEL_ERROR;
}

static enum log_level messages_requeue(const struct formatter *formatter)
{
	if (formatter->action->reason == REASON_FAILED) {
		messages_finish(formatter);
		append(formatter, "; trying again (--retries)");
		return LOG_LEVEL_INFO;
	}

	append(formatter, "%s is back in the queue, reserving %s", formatter->name,
	       SIZE(formatter->action->next_reservation_bytes));
	return LOG_LEVEL_VERBOSE;
}

static enum log_level messages_give_up(const struct formatter *formatter)
{
	const struct action *action = formatter->action;

	append(formatter, "giving up after %s without progress (--pressure-grace): ",
	       DURATION(action->stalled_ns));
	if (action->reason == REASON_SURVIVOR)
		append(formatter, "a job has survived SIGKILL");
	else
		append(formatter, "other programs leave the jobs %s",
		       PART(action->room_bytes, action->ceiling_bytes));
	return LOG_LEVEL_ERROR;
}

static enum log_level messages_by_kind(const struct formatter *formatter)
{
	switch (formatter->action->kind) {
	case ACTION_START:
		return messages_start(formatter);
	case ACTION_HOLD:
		return messages_hold(formatter);
	case ACTION_PAUSE:
		return messages_pause(formatter);
	case ACTION_RESUME:
		return messages_resume(formatter);
	case ACTION_STOP:
		return messages_stop(formatter);
	case ACTION_KILL:
		return messages_kill(formatter);
	case ACTION_FINISH:
		return messages_finish(formatter);
	case ACTION_GIVE_UP:
		return messages_give_up(formatter);
	case ACTION_SURVIVOR:
		append(formatter,
		       "%s has survived SIGKILL, holding %s: a process is stuck in the kernel, or is not ours to signal",
		       formatter->name, SIZE(formatter->action->usage_bytes));
		return LOG_LEVEL_ERROR;
	case ACTION_SHMEM_LEFT:
		append(formatter,
		       "%s has left %s in shmem (a tmpfs such as /dev/shm), which no stop can free: delete its files",
		       formatter->name, SIZE(formatter->action->shmem_bytes));
		return LOG_LEVEL_ERROR;
	case ACTION_RELEASE:
		append(formatter, "no longer holding new jobs");
		return LOG_LEVEL_VERBOSE;
	case ACTION_REQUEUE:
		return messages_requeue(formatter);
	case ACTION_ESCAPE:
		append(formatter,
		       "memory pressure is still %g%% after %s with no job running (--pressure-grace): starting one at a time",
		       (double)formatter->action->pressure / 100,
		       DURATION(formatter->config->pressure_grace_ns));
		return LOG_LEVEL_INFO;
	case ACTION_HALT:
		append(formatter, "--halt: after %s, %s", formatter->name,
		       formatter->config->halt_now ? "stopping every job" :
						     "starting no more jobs");
		return LOG_LEVEL_INFO;
	default:
		return LOG_LEVEL_VERBOSE;
	}
}

void messages_for_action(const struct action *action, const struct policy_config *config,
			 const struct job_map *job_map, struct action_message *message)
{
	const struct formatter formatter = { .action = action,
					     .config = config,
					     .name = job_map_name(job_map, action->job),
					     .other = job_map_name(job_map, action->needy_job),
					     .out = message };

	message->text[0] = '\0';
	message->level = messages_by_kind(&formatter);
}
