/* Chooses a source, and keeps the ledger's lines and slots as the runner sets them. */
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/sensor/source.h"
#include "engine/sensor/walk.h"
#include "host/bpf_refusal.h"
#include "host/tree.h"

static int sensor_open_source(struct sensor *sensor)
{
	int err;

	if (sensor->config.kind != SENSOR_POLL) {
		sensor->source = sensor->first_source = &source_bpf;
		err = source_bpf.open(sensor);
		if (!err)
			return 0;

		sensor->refusal = bpf_refusal_find(err);
		if (sensor->config.kind == SENSOR_BPF)
			return log_fail(err, "--sensor bpf: %s; fix: %s", sensor->refusal->cause,
					sensor->refusal->fix);

		source_bpf.close(sensor);
		sensor->park_ring_fd = -1;
		sensor->is_loading = false;
	}

	sensor->source = sensor->first_source = &source_poll;
	err = source_poll.open(sensor);
	return err ? log_errno(err, "cannot set up the poll sensor") : 0;
}

int sensor_open(const struct sensor_config *config, struct sensor **sensor)
{
	struct sensor *new = calloc(1, sizeof(*new) + config->slots * sizeof(struct watch));
	int err;

	if (!new)
		return log_errno(-ENOMEM, "cannot set up the sensor");

	new->config = *config;
	new->park_ring_fd = -1;
	new->hooks.limits = tick_read_limits();
	err = sensor_open_source(new);
	if (err) {
		sensor_close(new);
		return err;
	}

	new->total->line_bytes = new->total->followers_line_bytes = new->unit_bytes = HW_NO_LINE;
	for (uint32_t slot = 0; slot < config->slots; slot++)
		ledger_clear(new, slot);
	fault_hooks_open(new);
	*sensor = new;
	return 0;
}

int watch_list_processes(const struct sensor *sensor, const struct watch *watch,
			 struct process_list *list)
{
	if (watch->unit.pid)
		return tree_list_only(sensor->config.proc_fd, watch->unit.pid, list);

	return tree_list_except(sensor->config.proc_fd, watch->reaper,
				watch->measure.scan.part.skipped, list);
}

void sensor_fall_back(struct sensor *sensor, int err)
{
	log_line(LOG_LEVEL_INFO, "BPF has failed (%s), so the run goes on with the poll sensor",
		 strerror(-err));
	if (!sensor->is_loading)
		sensor->source->detach(sensor);
	sensor->source = &source_poll;
	sensor->park_ring_fd = -1;
	sensor->is_loading = false;
	sensor->loading.done = sd_event_source_disable_unref(sensor->loading.done);
	LEDGER_WRITE(sensor->total->tick.has_fault_hooks, false);

	for_each_watch(watch, sensor) {
		struct hw_job *job = watch_job(sensor, watch);

		/* The notes of what BPF has suspended are out of reach, and frees go unseen. */
		LEDGER_WRITE(job->unnoted, true);
		LEDGER_WRITE(job->written_bytes, 0);
		watch->shmem.written_bytes = 0;
		watch->poll.quick_bytes = ledger_usage_bytes(job);
	}
	round_request(sensor, CAUSE_NONE);
}

int sensor_resume_unnoted(struct sensor *sensor, uint32_t slot)
{
	int err;

	if (!LEDGER_READ(sensor->total->suspensions) || !LEDGER_TAKE(sensor->jobs[slot].unnoted))
		return 0;

	err = tree_signal(sensor->config.proc_fd, sensor->watches[slot].reaper, SIGCONT);
	if (err)
		LEDGER_WRITE(sensor->jobs[slot].unnoted, true);
	return err;
}

int sensor_start(struct sensor *sensor, sd_event *loop, uint64_t margin_bytes,
		 sensor_observer *observer, void *context)
{
	int err;

	sensor->observer = observer;
	sensor->context = context;
	sensor->total->margin_bytes = (int64_t)margin_bytes;
	err = round_start(sensor, loop) ?: cgroup_events_start(sensor, loop);
	if (err)
		return err;

	err = sensor->source->start ? sensor->source->start(sensor, loop) : 0;
	err = err ?: brake_start(sensor, loop);
	if (!err || !sensor_has_bpf(sensor) || sensor->parking)
		return err;

	/* Both steps open BPF's rings. */
	sensor_fall_back(sensor, err);
	free(TAKE(sensor->parking_events));
	return brake_start(sensor, loop);
}

static void sensor_free_watch(struct watch *watch)
{
	measure_free(watch);
	shmem_free(watch);
	paging_free(watch);
	watch->job = 0;
}

void sensor_close(struct sensor *sensor)
{
	if (!sensor)
		return;

	sd_event_source_disable_unref(sensor->timer);
	sd_event_source_disable_unref(sensor->request);
	sd_event_source_disable_unref(sensor->cgroup_events);
	sd_event_source_disable_unref(sensor->parking_news);
	paging_close(sensor);
	parking_close(sensor->parking);
	for_each_watch(watch, sensor)
		sensor_free_watch(watch);
	tree_continue(sensor->config.proc_fd, &sensor->spawners.suspended);
	process_list_free(&sensor->spawners.suspended);
	walkers_close(sensor->walkers);
	free(sensor->parking_events);
	if (!loading_close(sensor))
		return;

	sensor->first_source->close(sensor);
	free(sensor);
}

bool sensor_has_bpf(const struct sensor *sensor)
{
	return sensor->source == &source_bpf;
}

const char *sensor_name(const struct sensor *sensor)
{
	return sensor->source->name;
}

const struct bpf_refusal *sensor_bpf_refusal(const struct sensor *sensor)
{
	return sensor->refusal;
}

void sensor_for_each_tracepoint(struct sensor *sensor, sensor_tracepoint_visitor *visit,
				void *context)
{
	fault_hooks_attach(sensor);
	if (sensor->source->for_each_tracepoint)
		sensor->source->for_each_tracepoint(sensor, visit, context);
}

void sensor_watch_pressure(struct sensor *sensor, const char *path)
{
	sensor->pressure_path = path;
}

void sensor_adopt(struct sensor *sensor, uint32_t slot, pid_t reaper)
{
	sensor->watches[slot].reaper = reaper;
	if (sensor->source->adopt)
		sensor->source->adopt(sensor, slot, reaper, true);
}

void sensor_disown(struct sensor *sensor, uint32_t slot)
{
	if (sensor->source->adopt)
		sensor->source->adopt(sensor, slot, sensor->watches[slot].reaper, false);
	sensor->watches[slot].reaper = 0;
}

void sensor_watch_family(struct sensor *sensor, struct sensor_family *family)
{
	sensor->family = family;
}

void sensor_begin(struct sensor *sensor, uint32_t slot, const struct sensor_attempt *attempt)
{
	struct watch *watch = &sensor->watches[slot];
	struct hw_job *job = &sensor->jobs[slot];
	const struct usage_part part = { .skipped =
						 sensor->family ? &sensor->family->clients : NULL,
					 .apart = attempt->is_root ? &sensor->family->units : NULL,
					 .is_single = attempt->unit.pid };
	/* In a build, a SIGSTOP does no harm to a step that can be run again. */
	bool is_seen_by_shell =
		sensor->config.wake_only && (!sensor->family || attempt->unrepeatable);

	/* File times come from the coarse clock. */
	*watch = (struct watch){ .reaper = watch->reaper,
				 .job = attempt->job,
				 .cgroup_fd = -1,
				 .is_root = attempt->is_root,
				 .unit = attempt->unit,
				 .measure.scan.part = part,
				 .shmem.files.skipped = part.skipped,
				 .measure.locks_checked_ns = clock_now_ns(),
				 .measure.host_lazy_bytes = sensor->host_lazy_bytes,
				 .shmem.files.since_ns = clock_read_ns(CLOCK_REALTIME_COARSE) };
	sensor->parking_events[slot] = 0;
	job->job = attempt->job;
	job->cap_bytes = attempt->cap_bytes ? (int64_t)attempt->cap_bytes : HW_NO_LINE;
	job->wake_only = is_seen_by_shell || attempt->unbraked;
	job->never_kill = attempt->unrepeatable;
	job->never_park = attempt->unbraked;
	sensor->used_slots = MAX(sensor->used_slots, slot + 1);
	if (attempt->is_root) {
		sensor->root = watch;
		job->is_follower = true;
		job->unit_bytes = sensor->unit_bytes;
	}
	fault_hooks_check(sensor, watch);
	watch->began_unwatched = sensor->is_loading;
	round_reschedule(sensor);
}

void sensor_set_cgroup(struct sensor *sensor, uint32_t slot, int cgroup_fd)
{
	sensor->watches[slot].cgroup_fd = cgroup_fd;
}

/*
 * Polling misses a spike just before the end, so the kernel's peak RSS is used too. That includes
 * mapped files, of which one fault maps many pages. So it is trusted only if there were about as
 * many faults as pages.
 */
static uint64_t sensor_unseen_peak_bytes(const struct watch *watch,
					 const struct exit_stats *exit_stats)
{
	uint64_t peak_bytes =
		saturating_sub(exit_stats->max_rss_bytes, watch->measure.overstated_bytes);

	return exit_stats->faults * (uint64_t)getpagesize() >= peak_bytes / 10 * 9 ? peak_bytes : 0;
}

struct observation sensor_end(struct sensor *sensor, uint32_t slot,
			      const struct exit_stats *exit_stats)
{
	struct watch *watch = &sensor->watches[slot];
	struct observation ended = { .kind = OBSERVED_ENDED,
				     .job = watch->job,
				     .cpu_ns = exit_stats->cpu_ns,
				     .peak_bytes = ledger_collect_peak(
					     &sensor->jobs[slot].peak_bytes,
					     -(int64_t)measure_lazy_in_ledger_bytes(watch)) };

	round_report_kills(sensor, watch, exit_stats->oom);
	if (watch->maps_pages_twice) {
		ended.peak_bytes = 0;
		ledger_discard_total_peak(sensor);
	} else if (!sensor_has_bpf(sensor)) {
		ended.peak_bytes = sensor_unseen_peak_bytes(watch, exit_stats);
	} else if (watch->began_unwatched && (!watch->is_root || sensor->used_slots == 1)) {
		/* The kernel's peak for a root would include its steps and units, if it had any. */
		ended.peak_bytes =
			MAX(ended.peak_bytes, sensor_unseen_peak_bytes(watch, exit_stats));
	}
	ended.shmem_bytes = exit_stats->shmem_bytes + shmem_left_bytes(sensor, watch);
	ended.swap_bytes = paging_unreported_bytes(watch);
	brake_collect(sensor, watch);
	brake_describe(watch, &ended);

	if (watch->is_root)
		sensor->root = NULL;
	if (watch->files_bytes && sensor->root) {
		sensor->root->is_due = true;
		round_request(sensor, CAUSE_NONE);
	}
	sensor_free_watch(watch);
	ledger_clear(sensor, slot);
	return ended;
}

void sensor_grant(struct sensor *sensor, uint64_t line_bytes, uint64_t followers_line_bytes,
		  uint64_t unit_bytes)
{
	LEDGER_WRITE(sensor->total->line_bytes, (int64_t)line_bytes);
	LEDGER_WRITE(sensor->total->followers_line_bytes,
		     (int64_t)followers_line_bytes ?: HW_NO_LINE);
	sensor->unit_bytes = (int64_t)unit_bytes ?: HW_NO_LINE;
	if (sensor->root)
		LEDGER_WRITE(watch_job(sensor, sensor->root)->unit_bytes, sensor->unit_bytes);
	fault_hooks_check(sensor, NULL);
}

void sensor_set_follower(struct sensor *sensor, uint32_t slot, bool is_follower)
{
	LEDGER_WRITE(sensor->jobs[slot].is_follower, is_follower);
	ledger_recount_followers(sensor);
}

void sensor_set_kill_line(struct sensor *sensor, uint32_t slot, uint64_t kill_bytes)
{
	LEDGER_WRITE(sensor->jobs[slot].kill_bytes, (int64_t)kill_bytes);
	fault_hooks_check(sensor, &sensor->watches[slot]);
}

void sensor_request(struct sensor *sensor, uint64_t job)
{
	for (uint32_t slot = 0; slot < sensor->config.slots; slot++)
		sensor->watches[slot].wanted |= !job || sensor->watches[slot].job == job;
	sensor->is_asked = true;
	round_request(sensor, CAUSE_NONE);
}

struct sensor_losses sensor_losses(const struct sensor *sensor)
{
	return (struct sensor_losses){ .samples = sensor->total->samples_dropped,
				       .alarms = sensor->total->alarms_dropped,
				       .signals = sensor->total->signals_failed,
				       .processes = sensor->total->processes_untracked };
}
