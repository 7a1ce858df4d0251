/* One round: what is paused, what is left of the victim, and how much room there is. */
#include <string.h>

#include "base/clock.h"
#include "base/timer.h"
#include "daemon/sensor/sensor.h"

#define HOST_READ(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define HOST_WRITE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

struct tally {
	uint32_t stop;
	struct candidate *left;
};

static void round_measure(struct daemon_sensor *sensor, struct daemon_observation *seen,
			  bool is_for_decision)
{
	struct hw_host *host = daemon_bpf_host(sensor->bpf);
	int64_t grown_bytes = HOST_READ(host->grown_bytes);
	int64_t kernel_bytes = __atomic_exchange_n(&host->kernel_bytes, 0, __ATOMIC_SEQ_CST);
	struct room before = sensor->meter.room;

	seen->grown_bytes = (uint64_t)MAX(grown_bytes - sensor->measured_bytes, 0);
	sensor->measured_bytes = grown_bytes;
	room_measure(&sensor->meter, seen->grown_bytes, is_for_decision);
	seen->room = sensor->meter.room;

	/* Kernel allocations are growth in so far as the room has fallen by more than the rest. */
	seen->grown_bytes +=
		MIN((uint64_t)kernel_bytes,
		    saturating_sub(before.available_bytes + before.swap_free_bytes,
				   seen->room.available_bytes + seen->room.swap_free_bytes +
					   seen->grown_bytes));
}

/* Outside a stop, a pause is reported in every round, so that the policy lifts one that is left. */
static void round_report_pause(void *context, pid_t pid, const struct hw_pause *note)
{
	struct daemon_observation seen = {
		.kind = DAEMON_SAW_BRAKE,
		.parked = !note->suspended,
		.candidate = { .pid = (uint64_t)pid, .own_usage_bytes = (uint64_t)note->rss_bytes }
	};
	struct daemon_sensor *sensor = context;

	if (process_filters_ignore(&sensor->rules.scanner.filters, note->name, note->uid)) {
		daemon_bpf_exempt(sensor->bpf, pid, note->start_ticks);
		daemon_brake_release(&sensor->brake, pid);
	} else if (note->number > sensor->brakes || !sensor->stop) {
		memcpy(seen.candidate.name, note->name, sizeof(note->name));
		sensor->observer(sensor->context, &seen);
	}
}

static void round_tally(void *context, const struct hw_process_info *info)
{
	const struct tally *tally = context;

	if (info->stop != tally->stop)
		return;

	tally->left->processes++;
	tally->left->usage_bytes += (uint64_t)MAX(info->usage_bytes, 0);
}

static void round_report_kill(struct daemon_sensor *sensor)
{
	uint64_t kills = HOST_READ(daemon_bpf_host(sensor->bpf)->kills);
	struct daemon_observation seen = { .kind = DAEMON_SAW_KILL, .room = sensor->meter.room };

	if (kills != sensor->kills)
		sensor->observer(sensor->context, &seen);
	sensor->kills = kills;
}

/* Scans that the policy has not asked for keep the growth figures and the history up to date. */
static void round_scan(struct daemon_sensor *sensor)
{
	struct daemon_observation seen = { .kind = DAEMON_SAW_SCAN,
					   .scan = &sensor->scanner->scan };
	const struct scan_request request = { .available_bytes = sensor->meter.room.available_bytes,
					      .swap_free_bytes = sensor->meter.room.swap_free_bytes,
					      .room_bytes = sensor->room_bytes,
					      .is_for_policy = sensor->scan_wanted };

	if (!request.is_for_policy && (sensor->stop || !scanner_is_due(sensor->scanner, &request)))
		return;

	sensor->scan_wanted = false;
	if (!scanner_scan(sensor->scanner, &request))
		fault_hooks_follow_scan(&sensor->hooks, seen.scan, clock_now_ns());
	if (request.is_for_policy) {
		compiler_queue_survey(&sensor->compilers);
		seen.compilers = sensor->compilers.summary;
		seen.candidate = sensor->compilers.largest;
		round_measure(sensor, &seen, true);
		sensor->observer(sensor->context, &seen);
	}
}

void daemon_sensor_round(struct daemon_sensor *sensor, enum cause cause)
{
	struct daemon_observation seen = { .kind = DAEMON_SAW_ROOM, .cause = cause };
	uint64_t brakes = HOST_READ(daemon_bpf_host(sensor->bpf)->brakes);
	uint64_t rewinds = sensor->compilers.summary.cost.rewinds;

	paused_for_each(daemon_bpf_paused_fd(sensor->bpf), round_report_pause, sensor);
	sensor->brakes = brakes;
	daemon_brake_tally(&sensor->brake);

	/* The victim is counted first, so that if it has gone, the measurement shows its memory. */
	if (sensor->stop &&
	    daemon_bpf_for_each_process(sensor->bpf, round_tally,
					&(struct tally){ sensor->stop, &seen.candidate }))
		seen.candidate.processes++;

	if (sensor->compilers.is_holding) {
		compiler_queue_survey(&sensor->compilers);
		seen.compilers = sensor->compilers.summary;
	} else {
		compiler_queue_release_late(&sensor->compilers);
	}

	round_report_kill(sensor);
	round_measure(sensor, &seen,
		      (sensor->stop && !seen.candidate.processes) ||
			      seen.compilers.cost.rewinds != rewinds);
	sensor->observer(sensor->context, &seen);
	round_scan(sensor);
	hook_switch_set(&sensor->hook_switch,
			fault_hooks_are_needed(&sensor->hooks, clock_now_ns()));
	if (!sensor->stop)
		daemon_brake_release_late(&sensor->brake);
	if (!sensor->stop && sensor->brake.resumer.count)
		timer_arm(sensor->timer, clock_now_ns() + sensor->rules.poll_ns);
}

void daemon_sensor_brake_now(struct daemon_sensor *sensor)
{
	struct hw_host *host = daemon_bpf_host(sensor->bpf);

	HOST_WRITE(host->line_bytes, MIN(host->line_bytes, HOST_READ(host->grown_bytes)));
}

void daemon_sensor_grant(struct daemon_sensor *sensor, const struct daemon_action *grant,
			 uint64_t interval_ns)
{
	struct hw_host *host = daemon_bpf_host(sensor->bpf);
	int64_t line_bytes = sensor->measured_bytes + (int64_t)grant->line_distance_bytes;
	int64_t step_bytes =
		(int64_t)fault_hooks_step_bytes(&sensor->hooks, grant->line_distance_bytes);
	const struct fault_hooks_room room = {
		.now_ns = clock_now_ns(),
		.room_bytes = grant->line_distance_bytes,
		.free_bytes = grant->room.available_bytes + grant->room.swap_free_bytes,
		.is_alert = grant->reason || sensor->stop || sensor->compilers.is_holding
	};

	sensor->room_bytes = grant->line_distance_bytes;
	HOST_WRITE(host->line_bytes, sensor->rules.never_brakes ? HW_HOST_NO_LINE : line_bytes);
	HOST_WRITE(host->wake_bytes, sensor->measured_bytes + (int64_t)grant->wake_bytes);
	HOST_WRITE(host->kernel_wake_bytes, (int64_t)grant->wake_bytes);
	HOST_WRITE(host->armed, !!grant->reason);
	HOST_WRITE(host->stopping, !!sensor->stop);
	HOST_WRITE(host->tick.spare_step_bytes, step_bytes);
	HOST_WRITE(host->tick.shmem_step_bytes, step_bytes);
	HOST_WRITE(host->woken_ns, 0);
	timer_arm(sensor->timer, room.now_ns + interval_ns);

	/* Detaching waits for the end of the round, because its scan may find a reason to stay. */
	fault_hooks_follow_room(&sensor->hooks, &room);
	if (fault_hooks_are_needed(&sensor->hooks, room.now_ns))
		hook_switch_set(&sensor->hook_switch, true);
}
