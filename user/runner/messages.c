#include "runner/messages.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"

struct story {
	const struct action *action;
	const struct policy_config *config;
	const char *name, *other;
	struct explanation *out;
};

#define FIGURES(action) PART((action)->usage_bytes, (action)->limit_bytes)

PRINTF(2) static void say(const struct story *story, const char *format, ...)
{
	size_t length = strlen(story->out->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(story->out->text + length, sizeof(story->out->text) - length, format, arguments);
	va_end(arguments);
}

static enum log_level explain_start(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "started %s", story->name);
	if (action->items > 1)
		say(story, " and %" PRIu64 " more", action->items - 1);
	if (action->count > 1)
		say(story, " (attempt %" PRIu64 ", %s reserved)", action->count,
		    SIZE(action->usage_bytes));
	return LOG_LEVEL_VERBOSE;
}

static enum log_level explain_hold(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "holding new jobs: ");
	switch (action->reason) {
	case REASON_PROJECTION:
		say(story, "usage is projected to reach %s within %s", FIGURES(action),
		    DURATION(2 * story->config->poll_ns));
		break;
	case REASON_RESERVATION:
		say(story, "with %s, jobs would reserve %s", story->name, FIGURES(action));
		break;
	case REASON_SWAP:
	case REASON_HUGETLB:
		say(story, "with %s, jobs would reserve %s of %s", story->name, FIGURES(action),
		    action->reason == REASON_SWAP ? "swap" : "huge pages");
		break;
	case REASON_PRESSURE:
		say(story, "memory pressure is %g%% (--pressure %g)",
		    (double)action->pressure / 100, (double)story->config->pressure / 100);
		break;
	case REASON_PACING:
		say(story, "one starts at each poll, until some job has finished or levelled off");
		return LOG_LEVEL_VERBOSE;
	case REASON_ALONE:
		say(story, "%s is to run alone, with the whole budget of %s", story->name,
		    SIZE(story->config->budget_bytes));
		break;
	case REASON_OTHERS:
		say(story, "other programs leave only %s for %s", SIZE(action->limit_bytes),
		    story->name);
		break;
	case REASON_SURVIVOR:
		say(story, "%s has not died", story->name);
		break;
	default:
		/* The pause or the stop that causes this has just said as much. */
		say(story, "waiting for room, at %s", FIGURES(action));
		return LOG_LEVEL_VERBOSE;
	}
	return action->count && !action->repeated ? LOG_LEVEL_INFO : LOG_LEVEL_VERBOSE;
}

static enum log_level explain_pause(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "paused %s: ", story->name);
	if (action->reason == REASON_SUSPEND) {
		say(story, "highwater is suspended");
		return LOG_LEVEL_VERBOSE;
	}

	say(story, "it grew with usage at %s", FIGURES(action));
	if (action->reason == REASON_OTHERS)
		say(story, ", all that other programs leave");
	return LOG_LEVEL_INFO;
}

static enum log_level explain_resume(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "resumed %s", story->name);
	if (action->reason == REASON_FALSE_ALARM)
		say(story, " after a brake: at a measured %s, it is past no line",
		    SIZE(action->usage_bytes));
	if (action->reason != REASON_BUDGET)
		return LOG_LEVEL_VERBOSE;

	say(story, " after %s: usage is %s", DURATION(action->duration_ns), FIGURES(action));
	return LOG_LEVEL_INFO;
}

/* Memory that shows in no process's RSS is worth naming. */
static void explain_shmem(const struct story *story)
{
	const struct action *action = story->action;

	if (action->shmem_bytes > action->usage_bytes / 10)
		say(story, " (%s in shmem)", SIZE(action->shmem_bytes));
}

static enum log_level explain_cap(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "stopped %s: it reached %s", story->name,
	    PAST(action->usage_bytes, action->limit_bytes));
	explain_shmem(story);
	say(story, ", past its cap of %s", SIZE(action->limit_bytes));
	if (action->fate == FATE_FINISH) {
		say(story, ". Raise --mem");
		return LOG_LEVEL_ERROR;
	}

	say(story, "; requeued with a cap of %s (--grow)", SIZE(action->grown_bytes));
	return LOG_LEVEL_INFO;
}

static void explain_too_big(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "%s is too big: it reached %s alone", story->name, SIZE(action->usage_bytes));
	explain_shmem(story);
	say(story, ". ");
	if (story->config->budget_given && story->config->budget_bytes < action->ceiling_bytes)
		say(story, "Raise --budget (up to %s)", SIZE(action->ceiling_bytes));
	else
		say(story, "That is all the memory available: free some, or lower --reserve (%s)",
		    SIZE(story->config->reserve_bytes));
}

static void explain_stop_cause(const struct story *story)
{
	const struct action *action = story->action;

	switch (action->reason) {
	case REASON_ROOM:
		say(story, "%s needs room at %s", story->other, FIGURES(action));
		break;
	case REASON_PROJECTION:
		say(story, "usage is projected to reach %s", FIGURES(action));
		break;
	case REASON_OTHERS:
		say(story, "other programs have taken memory, and usage is %s", FIGURES(action));
		break;
	case REASON_MAX_WAIT:
		say(story, "it has been paused for %s (--max-wait), at %s",
		    DURATION(story->config->max_wait_ns), FIGURES(action));
		break;
	case REASON_KILL_LINE:
		say(story, "it grew by %s (--margin) after its brake, to %s",
		    SIZE(action->limit_bytes), SIZE(action->usage_bytes));
		break;
	case REASON_DAEMON:
		say(story, "highwaterd found the host short of memory, with this job at %s",
		    SIZE(action->usage_bytes));
		break;
	case REASON_OOM:
		say(story, "the kernel's OOM killer took one of its processes, at %s",
		    SIZE(action->usage_bytes));
		break;
	default:
		say(story, "usage is %s", FIGURES(action));
		break;
	}
}

static enum log_level explain_stop_for_memory(const struct story *story)
{
	const struct action *action = story->action;
	bool youngest = action->reason == REASON_ROOM || action->reason == REASON_PROJECTION;

	say(story, "stopped %s (%s%s lost): ", story->name, youngest ? "youngest, " : "",
	    DURATION(action->duration_ns));
	explain_stop_cause(story);

	if (action->fate == FATE_FINISH)
		return LOG_LEVEL_ERROR;

	if (action->fate == FATE_REQUEUE_UNCOUNTED)
		say(story, "; requeued until there is room");
	else
		say(story, "; requeued (%" PRIu64 " of %" PRIu64 ")%s", action->count,
		    story->config->max_stops,
		    action->fate == FATE_REQUEUE_ALONE ? ", to run alone" : "");
	return LOG_LEVEL_INFO;
}

static enum log_level explain_stop(const struct story *story)
{
	const struct action *action = story->action;

	if (action->fate == FATE_SPLIT) {
		say(story,
		    "stopped %s and %" PRIu64
		    " more (%s lost): usage is %s; the batch is cut in halves",
		    story->name, action->items - 1, DURATION(action->duration_ns), FIGURES(action));
		return LOG_LEVEL_INFO;
	}

	switch (action->reason) {
	case REASON_TIMEOUT:
		say(story, "stopped %s: it has run for %s (--timeout)", story->name,
		    DURATION(action->duration_ns));
		return LOG_LEVEL_ERROR;
	case REASON_TOO_BIG:
		explain_too_big(story);
		return LOG_LEVEL_ERROR;
	case REASON_CAP:
		return explain_cap(story);
	case REASON_INTERRUPT:
		say(story, "stopped %s: the run is ending", story->name);
		return LOG_LEVEL_VERBOSE;
	case REASON_LEFTOVERS:
		say(story, "stopped what %s left running, %s (--grace) after its command ended",
		    story->name, DURATION(story->config->grace_ns));
		return LOG_LEVEL_INFO;
	default:
		return explain_stop_for_memory(story);
	}
}

static enum log_level explain_kill(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "killed %s", story->name);
	if (action->reason == REASON_GRACE)
		say(story, ": it was still there %s (--grace) after SIGTERM",
		    DURATION(action->duration_ns));
	else if (action->reason == REASON_KILL_LINE)
		say(story, ": it kept growing after SIGTERM, to %s", SIZE(action->usage_bytes));
	else
		return LOG_LEVEL_VERBOSE;

	return LOG_LEVEL_INFO;
}

static enum log_level explain_finish(const struct story *story)
{
	const struct action *action = story->action;
	int status = (int)action->status;

	if (action->reason != REASON_FAILED) {
		say(story, "%s %s after %s, peak %s", story->name,
		    action->reason == REASON_DONE ? "done" : "ended", DURATION(action->duration_ns),
		    SIZE(action->usage_bytes));
		return LOG_LEVEL_VERBOSE;
	}

	if (WIFSIGNALED(status))
		say(story, "%s failed: killed by signal %d (%s)", story->name, WTERMSIG(status),
		    sigdescr_np(WTERMSIG(status)) ?: "real-time");
	else
		say(story, "%s failed: exit status %d", story->name, WEXITSTATUS(status));

	/* exec passes the status on, and adds nothing to it. */
	return story->config->single ? LOG_LEVEL_VERBOSE : LOG_LEVEL_ERROR;
}

static enum log_level explain_requeue(const struct story *story)
{
	if (story->action->reason == REASON_FAILED) {
		explain_finish(story);
		say(story, "; trying again (--retries)");
		return LOG_LEVEL_INFO;
	}

	say(story, "%s is back in the queue, reserving %s", story->name,
	    SIZE(story->action->limit_bytes));
	return LOG_LEVEL_VERBOSE;
}

static enum log_level explain_give_up(const struct story *story)
{
	const struct action *action = story->action;

	say(story, "giving up after %s without progress (--pressure-grace): ",
	    DURATION(action->duration_ns));
	if (action->reason == REASON_SURVIVOR)
		say(story, "a job has survived SIGKILL");
	else
		say(story, "other programs leave the jobs %s",
		    PART(action->limit_bytes, action->ceiling_bytes));
	return LOG_LEVEL_ERROR;
}

static enum log_level explain_story(const struct story *story)
{
	switch (story->action->kind) {
	case ACTION_START:
		return explain_start(story);
	case ACTION_HOLD:
		return explain_hold(story);
	case ACTION_PAUSE:
		return explain_pause(story);
	case ACTION_RESUME:
		return explain_resume(story);
	case ACTION_STOP:
		return explain_stop(story);
	case ACTION_KILL:
		return explain_kill(story);
	case ACTION_FINISH:
		return explain_finish(story);
	case ACTION_GIVE_UP:
		return explain_give_up(story);
	case ACTION_SURVIVOR:
		say(story,
		    "%s has survived SIGKILL, holding %s: a process is stuck in the kernel, or is not ours to signal",
		    story->name, SIZE(story->action->usage_bytes));
		return LOG_LEVEL_ERROR;
	case ACTION_SHMEM_LEFT:
		say(story,
		    "%s has left %s in shmem (a tmpfs such as /dev/shm), which no stop can free: delete its files",
		    story->name, SIZE(story->action->shmem_bytes));
		return LOG_LEVEL_ERROR;
	case ACTION_RELEASE:
		say(story, "no longer holding new jobs");
		return LOG_LEVEL_VERBOSE;
	case ACTION_REQUEUE:
		return explain_requeue(story);
	case ACTION_ESCAPE:
		say(story,
		    "memory pressure is still %g%% after %s with no job running (--pressure-grace): starting one at a time",
		    (double)story->action->pressure / 100,
		    DURATION(story->config->pressure_grace_ns));
		return LOG_LEVEL_INFO;
	case ACTION_HALT:
		say(story, "--halt: after %s, %s", story->name,
		    story->config->halt_now ? "stopping every job" : "starting no more jobs");
		return LOG_LEVEL_INFO;
	default:
		return LOG_LEVEL_VERBOSE;
	}
}

void explain_action(const struct action *action, const struct policy_config *config,
		    const struct roster *roster, struct explanation *explanation)
{
	const struct story story = { .action = action,
				     .config = config,
				     .name = roster_name(roster, action->job),
				     .other = roster_name(roster, action->other),
				     .out = explanation };

	explanation->text[0] = '\0';
	explanation->level = explain_story(&story);
}
