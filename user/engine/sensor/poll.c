/*
 * The source for hosts without BPF. At each round it adds each job's growth to the ledger, and
 * parks the running threads of a job that has grown past a line. Rounds come more often as a line
 * nears.
 */
#include "base/file.h"

#include "engine/sensor/source.h"

#include "brake_abi.h"

/* About what two cores can fault in with huge pages. */
#define WORST_BYTES_PER_US (24 * KIB)
/* The shortest intervals. The second is for a job that has just been seen growing. */
#define SHORTEST_NS (2 * MS_NS)
#define SHORTEST_WHILE_GROWING_NS (250 * US_NS)
#define WHILE_GROWING_NS (20 * MS_NS)
/* One step of the kernel's RSS counter. */
#define GROWTH_STEP_BYTES ((int64_t)(128 * KIB))

static int poll_open(struct sensor *sensor)
{
	sensor->total = calloc(1, sizeof(*sensor->total));
	sensor->jobs = calloc(sensor->config.slots, sizeof(*sensor->jobs));
	return sensor->total && sensor->jobs ? 0 : -ENOMEM;
}

static void poll_close(struct sensor *sensor)
{
	free(sensor->total);
	free(sensor->jobs);
}

static int poll_release(struct sensor *sensor, uint32_t slot)
{
	sensor->watches[slot].poll.braked_bytes = 0;
	return sensor_resume_unnoted(sensor, slot);
}

/*
 * A thread that sleeps between its steps may never be found running. Most sleepers are only idle,
 * and waking one can cut its call short, so this takes just the one with the most page faults.
 */
static void poll_park_sleeper(struct sensor *sensor, const struct watch *watch, pid_t pid)
{
	CLEANUP(process_close_threads) struct thread_reader threads;
	struct process thread, grower = { 0 };

	process_open_threads(sensor->config.proc_fd, pid, &threads);
	for (pid_t id; (id = process_next_thread(&threads));) {
		if (!process_read_pid(threads.fd, id, &thread) && !thread.zombie_leader &&
		    thread.faults >= grower.faults)
			grower = thread;
	}
	if (grower.pid)
		parking_park(sensor->parking,
			     &(struct parking_target){ .pid = pid,
						       .thread = grower.pid,
						       .group = watch_slot(sensor, watch),
						       .even_if_asleep = true });
}

/*
 * If no process's RSS has grown, the growth is in copies or in tmpfs, and any process may cause it.
 */
static void poll_park_growers(struct sensor *sensor, struct watch *watch, bool is_creeping)
{
	struct usage_scan *scan = &watch->measure.scan;
	bool any_grew = false;

	if (watch->cgroup_fd >= 0)
		measure_scan(sensor, watch, &(struct usage){ 0 });
	for (size_t i = 0; i < scan->count; i++)
		any_grew |= scan->processes[i].grew;

	for (size_t i = 0; i < scan->count; i++) {
		const struct process *process = &scan->processes[i].process;

		if (scan->processes[i].grew || !any_grew)
			brake_park_process(
				sensor, process,
				(struct parking_target){ .group = watch_slot(sensor, watch) });
		if (scan->processes[i].grew && is_creeping)
			poll_park_sleeper(sensor, watch, process->pid);
	}
}

static void poll_enforce(struct sensor *sensor, struct watch *watch)
{
	struct hw_job *job = watch_job(sensor, watch);
	struct poll_state *poll = &watch->poll;

	poll->checked_bytes = MIN(poll->checked_bytes, job->usage_bytes);
	if (job->usage_bytes < poll->checked_bytes + GROWTH_STEP_BYTES)
		return;

	poll->checked_bytes = job->usage_bytes;
	if (job->kill_bytes != HW_NO_LINE ||
	    (!job->paused && ledger_room_bytes(sensor, watch_slot(sensor, watch)) >= 0))
		return;

	if (!poll->braked_bytes) {
		poll->braked_bytes = job->usage_bytes;
		job->brakes++;
	}
	if (!job->never_park)
		poll_park_growers(sensor, watch,
				  job->usage_bytes - poll->braked_bytes >= HW_CREEP_BYTES);
}

/*
 * Like BPF, this leaves out what a process has inherited at fork. A walk finds copies of such
 * pages.
 */
static void poll_track(struct sensor *sensor, struct watch *watch)
{
	const struct measure_state *measure = &watch->measure;
	struct usage quick;

	if (measure_quickly(sensor, watch))
		return;

	quick.bytes = measure->quick.exact ?
			      measure->quick.bytes + measure->quick.lazy_bytes :
			      measure->scan.own_bytes + saturating_sub(watch->shmem.bytes,
								       measure->quick.shmem_bytes);
	unit_files_move(sensor, watch, &quick);
	ledger_add(sensor, watch_slot(sensor, watch),
		   (int64_t)quick.bytes - (int64_t)watch->poll.quick_bytes);
	watch->poll.quick_bytes = quick.bytes;
	poll_enforce(sensor, watch);
}

static uint64_t poll_interval_ns(const struct sensor *sensor, uint64_t grown_bytes)
{
	uint64_t interval_ns = grown_bytes >= MIB ? WHILE_GROWING_NS : UINT64_MAX;
	uint64_t shortest_ns = grown_bytes >= (uint64_t)GROWTH_STEP_BYTES ?
				       SHORTEST_WHILE_GROWING_NS :
				       SHORTEST_NS;

	if (sensor->config.poll_fixed)
		return UINT64_MAX;

	for (uint32_t slot = 0; slot < sensor->used_slots; slot++) {
		int64_t room_bytes = MIN(ledger_room_bytes(sensor, slot), (int64_t)(1024 * GIB));
		uint64_t safe_ns = (uint64_t)MAX(room_bytes, 0) / WORST_BYTES_PER_US * US_NS;

		if (sensor->watches[slot].job)
			interval_ns = MIN(interval_ns, MAX(safe_ns, shortest_ns));
	}
	return interval_ns;
}

const struct source source_poll = {
	.name = "poll",
	.open = poll_open,
	.close = poll_close,
	.track = poll_track,
	.release = poll_release,
	.interval_ns = poll_interval_ns,
};
