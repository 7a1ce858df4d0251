#include "daemon/kill.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/sensor/runners.h"
#include "host/eviction.h"

/* Another pass finds children that were forked just before their parent was marked. */
#define MAX_MARKING_PASSES 3

struct marking {
	struct daemon_sensor *sensor;
	const struct victim_choice *choice;
	uint64_t margin_bytes;
	size_t marked;
};

struct signalling {
	struct daemon_sensor *sensor;
	int signal;
	uint64_t main_pid;
	struct kill_result result;
	int64_t killed_bytes[KILL_RELEASES_MAX];
};

/* Each process is checked again by itself, as it may have changed since the scan. */
static bool kill_is_allowed(const struct daemon_sensor *sensor, const struct hw_process_info *info)
{
	return !info->excluded && !info->exiting &&
	       !process_filters_ignore(&sensor->rules.scanner.filters, info->name, info->uid);
}

static bool kill_has_bystander_as_parent(const struct marking *marking,
					 const struct hw_process_info *info)
{
	const struct scan *scan = &marking->sensor->scanner->scan;
	size_t parent = scan_find_process(scan, info->parent);

	return parent != ID_MAP_NONE && scan->processes[parent].raw.cgroup_id == info->cgroup_id &&
	       !marking->choice->chosen[scan->cgroup_count + parent];
}

static bool kill_has_joined_victim(const struct marking *marking,
				   const struct hw_process_info *info)
{
	const struct scanner *scanner = marking->sensor->scanner;
	const struct candidate *victim = &marking->choice->victim;
	size_t cgroup = cgroup_list_find(&scanner->cgroups, info->cgroup_id);

	if (cgroup != ID_MAP_NONE && marking->choice->chosen[cgroup] && !info->reaper)
		return true;

	if (victim->kind == VICTIM_PROCESS ||
	    info->age_ns > clock_now_ns() - scanner->growth.time_ns)
		return false;

	/* The parent of a fork bomb's newest member may have exited already. */
	return daemon_bpf_stop_of(marking->sensor->bpf, (pid_t)info->parent) ==
		       marking->sensor->stop ||
	       (victim->kind == VICTIM_GROUP && info->is_fork && info->cgroup_id == victim->group &&
		!strcmp(info->name, victim->name) && !kill_has_bystander_as_parent(marking, info));
}

static bool kill_is_part_of_victim(const struct marking *marking,
				   const struct hw_process_info *info)
{
	const struct scanner *scanner = marking->sensor->scanner;
	const struct scan *scan = &scanner->scan;
	const struct process_record *record = process_list_find(&scanner->processes, scan, info);

	if (!record)
		return kill_has_joined_victim(marking, info);

	return marking->choice->chosen[scan->cgroup_count + (size_t)(record - scan->processes)];
}

static void kill_mark_process(void *context, const struct hw_process_info *info)
{
	struct marking *marking = context;
	const struct process_filters *filters = &marking->sensor->rules.scanner.filters;
	const struct hw_mark mark = {
		.start_ticks = info->start_ticks,
		.kill_bytes = info->booked_bytes + (int64_t)marking->margin_bytes,
		.stop = marking->sensor->stop,
		.marks_children = marking->choice->victim.kind != VICTIM_PROCESS,
		.kills_children = !filters->ignore && !filters->ignores_root,
	};

	if (!info->stop && !info->outside && kill_is_allowed(marking->sensor, info) &&
	    kill_is_part_of_victim(marking, info))
		marking->marked += !daemon_bpf_mark(marking->sensor->bpf, (pid_t)info->pid, &mark);
}

static void kill_tell_runner(const struct daemon_sensor *sensor, pid_t reaper)
{
	struct process runner;

	if (!runners_find(sensor->config.bpf.proc_fd, reaper, &runner))
		sigqueue(runner.pid, EVICTION_SIGNAL, (union sigval){ .sival_int = reaper });
}

void kill_mark_victim(struct daemon_sensor *sensor, const struct victim_choice *choice,
		      uint64_t margin_bytes)
{
	struct marking marking = { sensor, choice, margin_bytes, 0 };

	for (int pass = 0; pass < MAX_MARKING_PASSES; pass++) {
		size_t before = marking.marked;

		daemon_bpf_for_each_process(sensor->bpf, kill_mark_process, &marking);
		if (marking.marked == before || choice->victim.kind == VICTIM_PROCESS)
			break;
	}
	if (marking.marked && choice->victim.kind == VICTIM_JOB)
		kill_tell_runner(sensor, (pid_t)choice->victim.group);
}

static void kill_note_killed(struct signalling *signalling, const struct process *process,
			     int64_t bytes)
{
	size_t least = 0;

	for (size_t i = 1; i < KILL_RELEASES_MAX; i++) {
		if (signalling->killed_bytes[i] < signalling->killed_bytes[least])
			least = i;
	}
	if (bytes > signalling->killed_bytes[least]) {
		signalling->killed_bytes[least] = bytes;
		signalling->result.killed[least] = *process;
	}
}

/* SIGTERM is pending before the brake comes off, so a process that does not catch it never runs. */
static void kill_signal_process(void *context, const struct hw_process_info *info)
{
	const struct process process = { .pid = (pid_t)info->pid,
					 .start_ticks = info->start_ticks };
	struct signalling *signalling = context;
	struct signal_outcome *outcome = &signalling->result.outcome;
	struct daemon_sensor *sensor = signalling->sensor;
	int signal = info->pid == signalling->main_pid ? SIGKILL : signalling->signal;
	int err;

	if (info->stop != sensor->stop || !kill_is_allowed(sensor, info))
		return;

	err = process_signal(sensor->config.bpf.proc_fd, &process, signal);
	if (err && err != -ESRCH) {
		outcome->failed++;
		outcome->error = (uint64_t)-err;
	}
	if (err)
		return;

	outcome->sent++;
	if (signal == SIGKILL)
		kill_note_killed(signalling, &process, info->usage_bytes);
	if (info->paused)
		daemon_brake_release(&sensor->brake, process.pid);
	if (signal == SIGTERM)
		process_signal(sensor->config.bpf.proc_fd, &process, SIGCONT);
}

static struct kill_result kill_signal_marked(struct signalling signalling)
{
	int err = daemon_bpf_for_each_process(signalling.sensor->bpf, kill_signal_process,
					      &signalling);

	if (err) {
		signalling.result.outcome.failed++;
		signalling.result.outcome.error = (uint64_t)-err;
	}
	return signalling.result;
}

struct kill_result kill_terminate(struct daemon_sensor *sensor, uint64_t main_pid)
{
	return kill_signal_marked(
		(struct signalling){ .sensor = sensor, .signal = SIGTERM, .main_pid = main_pid });
}

struct kill_result kill_destroy(struct daemon_sensor *sensor)
{
	return kill_signal_marked((struct signalling){ .sensor = sensor, .signal = SIGKILL });
}
