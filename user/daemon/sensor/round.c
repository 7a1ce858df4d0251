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
	const struct sentry *sentry;
	struct suspect *left;
};

static uint64_t round_shmem_risen_bytes(const struct sentry *sentry)
{
	return saturating_sub(sentry->room.shmem_bytes, sentry->shmem_floor_bytes);
}

static void round_follow_shmem(struct sentry *sentry, uint64_t shmem_bytes)
{
	uint64_t now_ns = clock_now_ns();
	double part = MIN((double)(now_ns - sentry->shmem_floor_ns) / (double)SHMEM_MEMORY_NS, 1);

	sentry->shmem_floor_bytes += (uint64_t)((double)round_shmem_risen_bytes(sentry) * part);
	sentry->shmem_floor_bytes =
		sentry->shmem_floor_ns ? MIN(sentry->shmem_floor_bytes, shmem_bytes) : shmem_bytes;
	sentry->shmem_floor_ns = now_ns;
}

/* After an error the last figures stand. */
static void round_measure(struct sentry *sentry, struct guard_observation *seen)
{
	int64_t grown_bytes = HOST_READ(probe_host(sentry->probe)->grown_bytes);
	struct memory_reading reading;

	if (!memory_read(sentry->config.memory, &reading)) {
		if (!sentry->rules.counts_all_swap)
			swap_keep_real(sentry->config.probe.proc_fd, &reading);
		round_follow_shmem(sentry, reading.shmem_bytes);
		sentry->room = (struct guard_room){ .available_bytes = reading.available_bytes,
						    .swap_free_bytes = reading.swap_free_bytes,
						    .swap_total_bytes = reading.swap_total_bytes,
						    .shmem_bytes = reading.shmem_bytes };
	}

	psi_read_full(AT_FDCWD, sentry->pressure_path, &sentry->room.pressure);
	seen->room = sentry->room;
	seen->grown_bytes = (uint64_t)MAX(grown_bytes - sentry->measured_bytes, 0);
	sentry->measured_bytes = grown_bytes;
}

/* With no stop under way nothing should be paused, so then even an old note is news. */
static void round_report_pause(void *context, pid_t pid, const struct hw_pause *note)
{
	struct guard_observation seen = {
		.kind = GUARD_SAW_BRAKE,
		.suspect = { .pid = (uint64_t)pid, .own_usage_bytes = (uint64_t)note->rss_bytes }
	};
	struct sentry *sentry = context;

	if (census_matches(sentry->rules.patterns.ignore, note->name)) {
		probe_mark(sentry->probe, pid, note->start_ticks, HW_HOST_NO_LINE);
		paused_resume(probe_paused_fd(sentry->probe), sentry->config.probe.proc_fd,
			      &(struct process){ .pid = pid, .start_ticks = note->start_ticks });
	} else if (note->number > sentry->brakes || !sentry->victim) {
		memcpy(seen.suspect.name, note->name, sizeof(note->name));
		sentry->observer(sentry->context, &seen);
	}
}

bool sentry_belongs_to(const struct suspect *victim, const struct hw_resident *resident)
{
	if (victim->unit == UNIT_PROCESS)
		return resident->pid == victim->pid && resident->start_ticks == victim->start_ticks;
	if (victim->unit == UNIT_JOB)
		return resident->reaper == victim->group;

	return !resident->reaper && resident->cgroup_id == victim->group;
}

static void round_tally(void *context, const struct hw_resident *resident)
{
	const struct tally *tally = context;
	const struct suspect *victim = tally->sentry->victim;

	if (!sentry_belongs_to(victim, resident) ||
	    !(resident->condemned || resident->exiting || victim->unit == UNIT_PROCESS))
		return;

	tally->left->processes++;
	tally->left->usage_bytes +=
		census_usage_bytes(resident, round_shmem_risen_bytes(tally->sentry));
}

int sentry_survey(struct sentry *sentry, struct census_result *result)
{
	const struct census_request request = { .probe = sentry->probe,
						.proc_fd = sentry->config.probe.proc_fd,
						.patterns = sentry->rules.patterns,
						.cgroup_id = sentry->config.probe.cgroup_id,
						.total_bytes = sentry->rules.total_bytes,
						.shmem_risen_bytes =
							round_shmem_risen_bytes(sentry) };

	return census_take(sentry->census, &request, result);
}

/* Half a census could blame the wrong process, so it counts as one that found nobody. */
static void round_take_census(struct sentry *sentry)
{
	struct guard_observation seen = { .kind = GUARD_SAW_SUSPECT };
	struct census_result result;

	sentry->census_wanted = false;
	if (sentry_survey(sentry, &result))
		result.count = 0;

	for (size_t i = 0; i < result.count; i++) {
		seen.suspect = result.suspects[i];
		sentry->observer(sentry->context, &seen);
	}

	seen = (struct guard_observation){ .kind = GUARD_SAW_CENSUS,
					   .suspect = { .processes = result.processes,
							.growth_bytes = result.growth_bytes } };
	round_measure(sentry, &seen);
	sentry->observer(sentry->context, &seen);
}

static void round_report_kill(struct sentry *sentry)
{
	uint64_t kills = HOST_READ(probe_host(sentry->probe)->kills);
	struct guard_observation seen = { .kind = GUARD_SAW_KILL, .room = sentry->room };

	if (kills != sentry->kills)
		sentry->observer(sentry->context, &seen);
	sentry->kills = kills;
}

void sentry_round(struct sentry *sentry, enum cause cause)
{
	struct guard_observation seen = { .kind = GUARD_SAW_ROOM, .cause = cause };
	uint64_t brakes = HOST_READ(probe_host(sentry->probe)->brakes);

	paused_for_each(probe_paused_fd(sentry->probe), round_report_pause, sentry);
	sentry->brakes = brakes;

	/* Counted first: if the victim has gone, the measurement then shows its memory as back. */
	if (sentry->victim && probe_for_each_resident(sentry->probe, round_tally,
						      &(struct tally){ sentry, &seen.suspect }))
		seen.suspect.processes++;

	round_report_kill(sentry);
	round_measure(sentry, &seen);
	sentry->observer(sentry->context, &seen);
	if (sentry->census_wanted)
		round_take_census(sentry);
}

void sentry_grant(struct sentry *sentry, const struct guard_action *grant, uint64_t interval_ns)
{
	struct hw_host *host = probe_host(sentry->probe);
	bool arming = grant->reason && !host->armed;
	struct census_result unheard;

	HOST_WRITE(host->line_bytes, sentry->rules.never_brakes ?
					     HW_HOST_NO_LINE :
					     sentry->measured_bytes + (int64_t)grant->limit_bytes);
	HOST_WRITE(host->wake_bytes, sentry->measured_bytes + (int64_t)grant->wake_bytes);
	HOST_WRITE(host->armed, !!grant->reason);
	HOST_WRITE(host->woken_ns, 0);
	timer_arm(sentry->timer, clock_now_ns() + interval_ns);

	/* So that what --ignore matches is not even paused. */
	if (arming && sentry->rules.patterns.ignore)
		sentry_survey(sentry, &unheard);
}
