#include "daemon/kill.h"

#include "daemon/sensor/paused.h"
#include "daemon/sensor/unit.h"
#include "host/eviction.h"

struct sweep {
	const struct daemon_sensor *sensor;
	const struct candidate *victim;
	uint64_t margin_bytes;
};

static bool victim_includes(const struct sweep *sweep, const struct hw_process_info *info)
{
	return daemon_sensor_belongs_to(sweep->victim, info) && !info->excluded && !info->outside &&
	       !info->exiting && !scan_matches(sweep->sensor->rules.patterns.ignore, info->name);
}

/* Only marked processes of a job: its runner may have started the next under the same reaper. */
static bool victim_may_signal(const struct sweep *sweep, const struct hw_process_info *info)
{
	return victim_includes(sweep, info) &&
	       (info->condemned || sweep->victim->unit != VICTIM_JOB);
}

static void victim_mark(void *context, const struct hw_process_info *info)
{
	const struct sweep *sweep = context;

	if (victim_includes(sweep, info))
		daemon_bpf_mark(sweep->sensor->bpf, (pid_t)info->pid, info->start_ticks,
				info->booked_bytes + (int64_t)sweep->margin_bytes);
}

/* SIGTERM is pending before the brake comes off, so a process that does not catch it never runs. */
static void victim_terminate(void *context, const struct hw_process_info *info)
{
	const struct process process = { .pid = (pid_t)info->pid,
					 .start_ticks = info->start_ticks };
	const struct sweep *sweep = context;
	int proc_fd = sweep->sensor->config.bpf.proc_fd;

	if (!victim_may_signal(sweep, info))
		return;

	victim_mark(context, info);
	process_signal(proc_fd, &process, SIGTERM);
	paused_resume(daemon_bpf_paused_fd(sweep->sensor->bpf), proc_fd, &process);
	process_signal(proc_fd, &process, SIGCONT);
}

static void victim_destroy(void *context, const struct hw_process_info *info)
{
	const struct process process = { .pid = (pid_t)info->pid,
					 .start_ticks = info->start_ticks };
	const struct sweep *sweep = context;

	if (!victim_may_signal(sweep, info))
		return;

	/* A child that was forked after SIGTERM has no mark, and must be waited for too. */
	victim_mark(context, info);
	process_signal(sweep->sensor->config.bpf.proc_fd, &process, SIGKILL);
}

static void victim_tell_runner(const struct daemon_sensor *sensor, const struct candidate *job)
{
	struct process runner;

	if (!unit_find_runner(sensor->config.bpf.proc_fd, (pid_t)job->group, &runner))
		sigqueue(runner.pid, EVICTION_SIGNAL,
			 (union sigval){ .sival_int = (int)job->group });
}

void victim_stop(const struct daemon_sensor *sensor, const struct candidate *victim,
		 uint64_t margin_bytes)
{
	const struct process lead = { .pid = (pid_t)victim->pid,
				      .start_ticks = victim->start_ticks };
	struct sweep sweep = { .sensor = sensor, .victim = victim, .margin_bytes = margin_bytes };

	/* If that has gone since the scan, the others may be a new job, or blameless. */
	if (process_signal(sensor->config.bpf.proc_fd, &lead, 0) == -ESRCH)
		return;

	if (victim->unit == VICTIM_JOB) {
		daemon_bpf_for_each_process(sensor->bpf, victim_mark, &sweep);
		victim_tell_runner(sensor, victim);
	}
	daemon_bpf_for_each_process(sensor->bpf, victim_terminate, &sweep);
}

void victim_kill(const struct daemon_sensor *sensor, const struct candidate *victim)
{
	daemon_bpf_for_each_process(sensor->bpf, victim_destroy,
				    &(struct sweep){ .sensor = sensor, .victim = victim });
}
