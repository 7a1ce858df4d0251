#include "daemon/kill.h"

#include "daemon/sensor/paused.h"
#include "daemon/sensor/unit.h"
#include "host/eviction.h"

struct sweep {
	const struct sentry *sentry;
	const struct suspect *victim;
	uint64_t margin_bytes;
};

static bool victim_includes(const struct sweep *sweep, const struct hw_resident *resident)
{
	return sentry_belongs_to(sweep->victim, resident) && !resident->excluded &&
	       !resident->outside && !resident->exiting &&
	       !census_matches(sweep->sentry->rules.patterns.ignore, resident->name);
}

/* Only marked processes of a job: its runner may have started the next under the same reaper. */
static bool victim_may_signal(const struct sweep *sweep, const struct hw_resident *resident)
{
	return victim_includes(sweep, resident) &&
	       (resident->condemned || sweep->victim->unit != UNIT_JOB);
}

static void victim_mark(void *context, const struct hw_resident *resident)
{
	const struct sweep *sweep = context;

	if (victim_includes(sweep, resident))
		probe_mark(sweep->sentry->probe, (pid_t)resident->pid, resident->start_ticks,
			   resident->booked_bytes + (int64_t)sweep->margin_bytes);
}

/* SIGTERM is pending before the brake comes off, so a process that does not catch it never runs. */
static void victim_terminate(void *context, const struct hw_resident *resident)
{
	const struct process process = { .pid = (pid_t)resident->pid,
					 .start_ticks = resident->start_ticks };
	const struct sweep *sweep = context;
	int proc_fd = sweep->sentry->config.probe.proc_fd;

	if (!victim_may_signal(sweep, resident))
		return;

	victim_mark(context, resident);
	process_signal(proc_fd, &process, SIGTERM);
	paused_resume(probe_paused_fd(sweep->sentry->probe), proc_fd, &process);
	process_signal(proc_fd, &process, SIGCONT);
}

static void victim_destroy(void *context, const struct hw_resident *resident)
{
	const struct process process = { .pid = (pid_t)resident->pid,
					 .start_ticks = resident->start_ticks };
	const struct sweep *sweep = context;

	if (!victim_may_signal(sweep, resident))
		return;

	/* A child that was forked after SIGTERM has no mark, and must be waited for too. */
	victim_mark(context, resident);
	process_signal(sweep->sentry->config.probe.proc_fd, &process, SIGKILL);
}

static void victim_tell_runner(const struct sentry *sentry, const struct suspect *job)
{
	struct process runner;

	if (!unit_find_runner(sentry->config.probe.proc_fd, (pid_t)job->group, &runner))
		sigqueue(runner.pid, EVICTION_SIGNAL,
			 (union sigval){ .sival_int = (int)job->group });
}

void victim_stop(const struct sentry *sentry, const struct suspect *victim, uint64_t margin_bytes)
{
	const struct process lead = { .pid = (pid_t)victim->pid,
				      .start_ticks = victim->start_ticks };
	struct sweep sweep = { .sentry = sentry, .victim = victim, .margin_bytes = margin_bytes };

	/* If that has gone since the census, the others may be a new job, or blameless. */
	if (process_signal(sentry->config.probe.proc_fd, &lead, 0) == -ESRCH)
		return;

	if (victim->unit == UNIT_JOB) {
		probe_for_each_resident(sentry->probe, victim_mark, &sweep);
		victim_tell_runner(sentry, victim);
	}
	probe_for_each_resident(sentry->probe, victim_terminate, &sweep);
}

void victim_kill(const struct sentry *sentry, const struct suspect *victim)
{
	probe_for_each_resident(sentry->probe, victim_destroy,
				&(struct sweep){ .sentry = sentry, .victim = victim });
}
