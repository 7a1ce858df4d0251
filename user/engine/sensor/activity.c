/* What the jobs are doing at this moment, so that the policy can tell a standstill from work. */
#include "engine/sensor/source.h"

static enum activity sensor_refine_for_unit(const struct sensor *sensor, struct watch *watch,
					    const struct process *process, enum activity activity)
{
	int proc_fd = sensor->config.proc_fd;

	if (activity == ACTIVITY_RUNNING &&
	    activity_is_spinning(proc_fd, process, watch->measure.quick.shmem_bytes, &watch->spin))
		return ACTIVITY_SPINNING;
	if (activity == ACTIVITY_BLOCKED && !process->traced &&
	    activity_has_socket(proc_fd, process))
		return ACTIVITY_WAITING;

	return activity;
}

static enum activity sensor_read_job_activity(const struct sensor *sensor, struct watch *watch)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	enum activity activity;

	if (!watch->reaper || watch_list_processes(sensor, watch, &list))
		return ACTIVITY_RUNNING;

	activity = activity_read(sensor->config.proc_fd, &list, watch->measure.scan.part.apart);
	return watch->unit.pid && list.count ?
		       sensor_refine_for_unit(sensor, watch, list.at, activity) :
		       activity;
}

/* The root comes last, because its tree is the largest and most often only waits. */
enum activity sensor_read_activity(struct sensor *sensor)
{
	enum activity most = ACTIVITY_BLOCKED;

	for (uint32_t slot = sensor->used_slots; slot-- && most != ACTIVITY_RUNNING;) {
		struct watch *watch = &sensor->watches[slot];
		enum activity activity =
			watch->job ? sensor_read_job_activity(sensor, watch) : most;

		most = MAX(most, activity);
	}
	return most;
}

bool sensor_job_rests(struct sensor *sensor, uint64_t job)
{
	if (!job)
		return false;

	for_each_watch(watch, sensor) {
		if (watch->job == job)
			return sensor_read_job_activity(sensor, watch) <= ACTIVITY_WAITING;
	}
	return false;
}
