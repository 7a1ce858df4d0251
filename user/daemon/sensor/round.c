/* One waking of the daemon: who is paused, what is left of the victim, and how much room there is.
 */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/timer.h"
#include "daemon/sensor/paused.h"
#include "daemon/sensor/sensor.h"
#include "host/psi.h"
#include "host/swap.h"

#define HOST_READ(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define HOST_WRITE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

/* Shmem counts as newly risen for about this long. */
#define SHMEM_MEMORY_NS (60 * SECOND_NS)

struct tally {
	const struct daemon_sensor *sensor;
	struct candidate *left;
};

static uint64_t round_shmem_risen_bytes(const struct daemon_sensor *sensor)
{
	return saturating_sub(sensor->room.shmem_bytes, sensor->shmem_floor_bytes);
}

static void round_follow_shmem(struct daemon_sensor *sensor, uint64_t shmem_bytes)
{
	uint64_t now_ns = clock_now_ns();
	double part = MIN((double)(now_ns - sensor->shmem_floor_ns) / (double)SHMEM_MEMORY_NS, 1);

	sensor->shmem_floor_bytes += (uint64_t)((double)round_shmem_risen_bytes(sensor) * part);
	sensor->shmem_floor_bytes =
		sensor->shmem_floor_ns ? MIN(sensor->shmem_floor_bytes, shmem_bytes) : shmem_bytes;
	sensor->shmem_floor_ns = now_ns;
}

/* After an error the last figures stand. */
static void round_measure(struct daemon_sensor *sensor, struct daemon_observation *seen)
{
	int64_t grown_bytes = HOST_READ(daemon_bpf_host(sensor->bpf)->grown_bytes);
	struct memory_reading reading;

	if (!memory_read(sensor->config.memory, &reading)) {
		if (!sensor->rules.counts_all_swap)
			swap_keep_real(sensor->config.bpf.proc_fd, &reading);
		round_follow_shmem(sensor, reading.shmem_bytes);
		sensor->room = (struct room){ .available_bytes = reading.available_bytes,
					      .swap_free_bytes = reading.swap_free_bytes,
					      .swap_total_bytes = reading.swap_total_bytes,
					      .shmem_bytes = reading.shmem_bytes };
	}

	psi_read_full(AT_FDCWD, sensor->pressure_path, &sensor->room.pressure);
	seen->room = sensor->room;
	seen->grown_bytes = (uint64_t)MAX(grown_bytes - sensor->measured_bytes, 0);
	sensor->measured_bytes = grown_bytes;
}

/* With no stop under way nothing should be paused, so then even an old note is news. */
static void round_report_pause(void *context, pid_t pid, const struct hw_pause *note)
{
	struct daemon_observation seen = {
		.kind = DAEMON_SAW_BRAKE,
		.candidate = { .pid = (uint64_t)pid, .own_usage_bytes = (uint64_t)note->rss_bytes }
	};
	struct daemon_sensor *sensor = context;

	if (scan_matches(sensor->rules.patterns.ignore, note->name)) {
		daemon_bpf_mark(sensor->bpf, pid, note->start_ticks, HW_HOST_NO_LINE);
		paused_resume(daemon_bpf_paused_fd(sensor->bpf), sensor->config.bpf.proc_fd,
			      &(struct process){ .pid = pid, .start_ticks = note->start_ticks });
	} else if (note->number > sensor->brakes || !sensor->victim) {
		memcpy(seen.candidate.name, note->name, sizeof(note->name));
		sensor->observer(sensor->context, &seen);
	}
}

bool daemon_sensor_belongs_to(const struct candidate *victim, const struct hw_process_info *info)
{
	if (victim->unit == VICTIM_PROCESS)
		return info->pid == victim->pid && info->start_ticks == victim->start_ticks;
	if (victim->unit == VICTIM_JOB)
		return info->reaper == victim->group;

	return !info->reaper && info->cgroup_id == victim->group;
}

static void round_tally(void *context, const struct hw_process_info *info)
{
	const struct tally *tally = context;
	const struct candidate *victim = tally->sensor->victim;

	if (!daemon_sensor_belongs_to(victim, info) ||
	    !(info->condemned || info->exiting || victim->unit == VICTIM_PROCESS))
		return;

	tally->left->processes++;
	tally->left->usage_bytes += scan_usage_bytes(info, round_shmem_risen_bytes(tally->sensor));
}

int daemon_sensor_survey(struct daemon_sensor *sensor, struct scan_result *result)
{
	const struct scan_request request = { .bpf = sensor->bpf,
					      .proc_fd = sensor->config.bpf.proc_fd,
					      .patterns = sensor->rules.patterns,
					      .cgroup_id = sensor->config.bpf.cgroup_id,
					      .total_bytes = sensor->rules.total_bytes,
					      .shmem_risen_bytes =
						      round_shmem_risen_bytes(sensor) };

	return scan_take(sensor->scan, &request, result);
}

/* Half a scan could blame the wrong process, so it counts as one that found nobody. */
static void round_take_scan(struct daemon_sensor *sensor)
{
	struct daemon_observation seen = { .kind = DAEMON_SAW_CANDIDATE };
	struct scan_result result;

	sensor->scan_wanted = false;
	if (daemon_sensor_survey(sensor, &result))
		result.count = 0;

	for (size_t i = 0; i < result.count; i++) {
		seen.candidate = result.candidates[i];
		sensor->observer(sensor->context, &seen);
	}

	seen = (struct daemon_observation){ .kind = DAEMON_SAW_SCAN,
					    .candidate = { .processes = result.processes,
							   .growth_bytes = result.growth_bytes } };
	round_measure(sensor, &seen);
	sensor->observer(sensor->context, &seen);
}

static void round_report_kill(struct daemon_sensor *sensor)
{
	uint64_t kills = HOST_READ(daemon_bpf_host(sensor->bpf)->kills);
	struct daemon_observation seen = { .kind = DAEMON_SAW_KILL, .room = sensor->room };

	if (kills != sensor->kills)
		sensor->observer(sensor->context, &seen);
	sensor->kills = kills;
}

void daemon_sensor_round(struct daemon_sensor *sensor, enum cause cause)
{
	struct daemon_observation seen = { .kind = DAEMON_SAW_ROOM, .cause = cause };
	uint64_t brakes = HOST_READ(daemon_bpf_host(sensor->bpf)->brakes);

	paused_for_each(daemon_bpf_paused_fd(sensor->bpf), round_report_pause, sensor);
	sensor->brakes = brakes;

	/* Counted first: if the victim has gone, the measurement then shows its memory as back. */
	if (sensor->victim &&
	    daemon_bpf_for_each_process(sensor->bpf, round_tally,
					&(struct tally){ sensor, &seen.candidate }))
		seen.candidate.processes++;

	round_report_kill(sensor);
	round_measure(sensor, &seen);
	sensor->observer(sensor->context, &seen);
	if (sensor->scan_wanted)
		round_take_scan(sensor);
}

void daemon_sensor_grant(struct daemon_sensor *sensor, const struct daemon_action *grant,
			 uint64_t interval_ns)
{
	struct hw_host *host = daemon_bpf_host(sensor->bpf);
	bool arming = grant->reason && !host->armed;
	struct scan_result unheard;

	HOST_WRITE(host->line_bytes, sensor->rules.never_brakes ?
					     HW_HOST_NO_LINE :
					     sensor->measured_bytes + (int64_t)grant->limit_bytes);
	HOST_WRITE(host->wake_bytes, sensor->measured_bytes + (int64_t)grant->wake_bytes);
	HOST_WRITE(host->armed, !!grant->reason);
	HOST_WRITE(host->woken_ns, 0);
	timer_arm(sensor->timer, clock_now_ns() + interval_ns);

	/* So that what --ignore matches is not even paused. */
	if (arming && sensor->rules.patterns.ignore)
		daemon_sensor_survey(sensor, &unheard);
}
