/*
 * The runner's side of the brake: hears what the parking thread has done, freezes a job that cannot
 * be parked, and releases jobs. It notes what each attempt may have noticed, for the policy.
 */
#include <signal.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "brake/interrupted_call.h"
#include "engine/sensor/source.h"
#include "host/tree.h"

/* Runs on the parking thread. */
static void brake_on_parking_event(void *context, enum parking_event event,
				   const struct parking_target *target)
{
	struct sensor *sensor = context;

	if (event == PARKING_PARKED)
		__atomic_fetch_add(&sensor->counts.parks, 1, __ATOMIC_RELAXED);
	if (target->group <= sensor->config.slots)
		sensor->parking_events[target->group] |= EVENT_BIT(event);
}

static int brake_on_news(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
			 void *context)
{
	eventfd_t count;

	eventfd_read(fd, &count);
	round_request(context, CAUSE_NONE);
	return 0;
}

int brake_start(struct sensor *sensor, sd_event *loop)
{
	const struct parking_config config = { .proc_fd = sensor->config.proc_fd,
					       .ring_fd = sensor->park_ring_fd,
					       .late_bytes = &sensor->total->late_bytes,
					       .report = brake_on_parking_event,
					       .context = sensor };
	int err;

	sensor->resumer.proc_fd = sensor->config.proc_fd;
	sensor->parking_events = calloc(sensor->config.slots + 1, sizeof(*sensor->parking_events));
	err = sensor->parking_events ? parking_open(&config, &sensor->parking) : -ENOMEM;
	sensor->resumer.parking = sensor->parking;
	return err   ?:
		       sd_event_add_io(loop, &sensor->parking_news,
				       parking_news_fd(sensor->parking), EPOLLIN, brake_on_news,
				       sensor);
}

void brake_park_process(struct sensor *sensor, const struct process *process,
			struct parking_target target)
{
	CLEANUP(process_close_threads) struct thread_reader threads = { .fd = -1 };

	target.pid = target.thread = process->pid;
	if (process->threads <= 1) {
		parking_park(sensor->parking, &target);
		return;
	}

	process_open_threads(sensor->config.proc_fd, process->pid, &threads);
	while ((target.thread = process_next_thread(&threads)))
		parking_park(sensor->parking, &target);
}

/* A unit shares the root's cgroup, so it gets SIGSTOP instead. */
static int brake_set_frozen(const struct sensor *sensor, const struct watch *watch, bool frozen)
{
	if (watch->unit.pid)
		return process_signal(sensor->config.proc_fd, &watch->unit,
				      frozen ? SIGSTOP : SIGCONT);

	/* Freezing a root would freeze the clients of its running steps too. */
	if (watch->cgroup_fd < 0 || watch->is_root)
		return -EOPNOTSUPP;

	return cgroup_write(watch->cgroup_fd, "cgroup.freeze", frozen ? "1" : "0");
}

/* A parent cannot see the freezer, but it interrupts calls such as epoll_wait in every thread. */
static void brake_freeze(struct sensor *sensor, struct watch *watch)
{
	if (brake_set_frozen(sensor, watch, true)) {
		watch->brake.unpausable = true;
		return;
	}

	sensor->counts.freezes += !watch->brake.frozen;
	watch->brake.frozen = true;
	watch->brake.failure_is_suspect = true;
}

/*
 * This reads hw_job.brakes too, so a brake whose request the ring has dropped is only found late.
 */
void brake_collect(struct sensor *sensor, struct watch *watch)
{
	const struct hw_job *job = watch_job(sensor, watch);
	unsigned int events =
		atomic_exchange(&sensor->parking_events[watch_slot(sensor, watch)], 0);
	struct brake_state *brake = &watch->brake;
	uint32_t brakes = LEDGER_READ(job->brakes);
	bool disturbed = events & EVENT_BIT(PARKING_DISTURBED) || LEDGER_READ(job->disturbed);

	/* A job that is being stopped has a kill line, and must run to handle SIGTERM. */
	if (events & EVENT_BIT(PARKING_REFUSED) && job->kill_bytes == HW_NO_LINE)
		brake_freeze(sensor, watch);

	brake->is_on |= brakes != brake->brakes ||
			events & (EVENT_BIT(PARKING_PARKED) | EVENT_BIT(PARKING_REFUSED)) ||
			(disturbed && !brake->disturbed);
	brake->failure_is_suspect |= (events & EVENT_BIT(PARKING_HAS_RELATIVES)) != 0;
	brake->disturbed |= disturbed;
	brake->brakes = brakes;
}

void brake_describe(const struct watch *watch, struct observation *seen)
{
	seen->unpausable = watch->brake.unpausable;
	seen->failure_is_suspect = watch->brake.failure_is_suspect;
	seen->disturbed = watch->brake.disturbed;
}

void sensor_pause(struct sensor *sensor, uint32_t slot)
{
	LEDGER_WRITE(sensor->jobs[slot].paused, true);
	fault_hooks_attach(sensor);
}

void sensor_park_grower(struct sensor *sensor, uint32_t slot)
{
	struct watch *watch = &sensor->watches[slot];
	const struct usage_scan *scan = &watch->measure.scan;
	const struct scanned_process *grower;

	if (LEDGER_READ(sensor->jobs[slot].brakes) != watch->brake.released_brakes ||
	    measure_scan(sensor, watch, &(struct usage){ 0 }))
		return;

	grower = usage_scan_find(scan, &scan->grower);
	if (grower)
		brake_park_process(sensor, &grower->process,
				   (struct parking_target){ .group = slot });
}

void sensor_note_irreversible(struct sensor *sensor, uint32_t slot)
{
	LEDGER_WRITE(sensor->jobs[slot].never_kill, true);
}

/* If the job is paused, the next thread that grows is parked again. */
void sensor_continue(struct sensor *sensor, uint32_t slot)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	tree_list(sensor->config.proc_fd, sensor->watches[slot].reaper, &list);
	for (size_t i = 0; i < list.count; i++)
		parking_hold_process(sensor->parking, list.at[i].pid, slot);
	tree_continue(sensor->config.proc_fd, &list);
	parking_release_group(sensor->parking, slot);
}

void sensor_suspect_failure(struct sensor *sensor, uint32_t slot)
{
	sensor->watches[slot].brake.failure_is_suspect = true;
}

static bool brake_calls_are_whole(int proc_fd, pid_t pid)
{
	CLEANUP(process_close_threads) struct thread_reader threads;
	int err = process_open_threads(proc_fd, pid, &threads);

	for (pid_t thread; (thread = process_next_thread(&threads));) {
		if (!interrupted_call_is_whole_if_frozen(proc_fd, pid, thread))
			return false;
	}
	return !tree_ignore_exited(err);
}

/* The freezer cuts calls short as parking does, and nothing can finish those. */
static int brake_thaw(const struct sensor *sensor, struct watch *watch)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	int proc_fd = sensor->config.proc_fd;

	watch->brake.disturbed |= watch_list_processes(sensor, watch, &list) != 0;
	for (size_t i = 0; i < list.count && !watch->brake.disturbed; i++)
		watch->brake.disturbed = !brake_calls_are_whole(proc_fd, list.at[i].pid);

	return tree_ignore_exited(brake_set_frozen(sensor, watch, false));
}

int sensor_release_brake(struct sensor *sensor, uint32_t slot)
{
	struct watch *watch = &sensor->watches[slot];
	int err;

	paging_cancel(watch);
	watch->brake.released_brakes = LEDGER_READ(sensor->jobs[slot].brakes);
	LEDGER_WRITE(sensor->jobs[slot].paused, false);
	LEDGER_WRITE(sensor->total->late_bytes, 0);
	err = sensor->source->release(sensor, slot);
	parking_release_group(sensor->parking, slot);

	if (!err && watch->brake.frozen)
		err = brake_thaw(sensor, watch);
	watch->brake.frozen &= err != 0;
	return err;
}

struct brake_counts sensor_brake_counts(const struct sensor *sensor)
{
	return (struct brake_counts){ .parks = LEDGER_READ(sensor->counts.parks),
				      .freezes = sensor->counts.freezes,
				      .suspensions = LEDGER_READ(sensor->total->suspensions) };
}

struct parking *sensor_parking(const struct sensor *sensor)
{
	return sensor->parking;
}

const char *sensor_brake_name(const struct sensor *sensor)
{
	if (!sensor->parking || !parking_obstacle(sensor->parking))
		return "parking";

	return sensor->config.jobs_cgroup_fd >= 0 ? "freezer" : "none";
}
