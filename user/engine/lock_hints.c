#include "engine/lock_hints.h"

#include "base/log.h"
#include "base/units.h"

/*
 * A job counts as stuck after this many times its stopped attempt's time, and no sooner than this.
 */
#define STUCK_FACTOR 3
#define STUCK_NS (5 * SECOND_NS)

struct repeated_job {
	LIST_ENTRY(repeated_job) link;
	struct action stopped; /* the ACTION_REQUEUE */
	uint64_t started_ns;   /* 0 while it is queued */
};

static void lock_hints_forget(struct repeated_job *job)
{
	LIST_REMOVE(job, link);
	free(job);
}

static void lock_hints_tell(const struct repeated_job *job, const char *state,
			    const struct job_map *job_map)
{
	log_line(
		LOG_LEVEL_INFO,
		"%s %s. highwater had stopped it at %s. The likely cause is something that the stop has left, such as a lock file",
		job_map_name(job_map, job->stopped.job), state, SIZE(job->stopped.peak_bytes));
}

static bool lock_hints_is_past(const struct repeated_job *job, uint64_t usage_bytes)
{
	return usage_bytes >= job->stopped.peak_bytes / 2;
}

/* These two return whether there is nothing more to watch. */
static bool lock_hints_see(const struct repeated_job *job, const struct observation *seen,
			   const struct job_map *job_map)
{
	uint64_t due_ns = job->started_ns + MAX(STUCK_FACTOR * job->stopped.duration_ns, STUCK_NS);

	if (!job->started_ns || seen->kind != OBSERVED_POLL || seen->time_ns < due_ns)
		return job->started_ns && seen->job == job->stopped.job &&
		       lock_hints_is_past(job, seen->usage_bytes);

	lock_hints_tell(job, "runs again, but has not got as far", job_map);
	return true;
}

static bool lock_hints_follow(struct repeated_job *job, const struct action *action,
			      uint64_t now_ns, const struct job_map *job_map)
{
	bool has_failed = action->reason == REASON_FAILED || action->reason == REASON_TIMEOUT;

	if (action->job != job->stopped.job)
		return false;

	if (action->kind == ACTION_START)
		job->started_ns = now_ns;
	if (action->kind == ACTION_FINISH && has_failed &&
	    !lock_hints_is_past(job, action->peak_bytes))
		lock_hints_tell(job, "has run again, but failed early", job_map);
	return action->kind == ACTION_PAUSE || action->kind == ACTION_REQUEUE ||
	       action->kind == ACTION_FINISH;
}

void lock_hints_note(struct lock_hints *hints, const struct record *record, uint64_t now_ns,
		     const struct job_map *job_map)
{
	const struct action *action = record->type == RECORD_ACTION ? &record->action : NULL;
	struct repeated_job *job;

	for (struct repeated_job *next = LIST_FIRST(hints); (job = next);) {
		next = LIST_NEXT(job, link);
		if (action ? lock_hints_follow(job, action, now_ns, job_map) :
			     lock_hints_see(job, &record->observation, job_map))
			lock_hints_forget(job);
	}

	/* Half of a chunk is rightly smaller. */
	if (!action || action->kind != ACTION_REQUEUE || !reason_is_stop(action->reason) ||
	    action->items > 1 || action->was_split)
		return;

	job = calloc(1, sizeof(*job));
	if (job) {
		job->stopped = *action;
		LIST_INSERT_HEAD(hints, job, link);
	}
}

void lock_hints_free(struct lock_hints *hints)
{
	for (struct repeated_job *next = TAKE(LIST_FIRST(hints)), *job; (job = next);) {
		next = LIST_NEXT(job, link);
		free(job);
	}
}
