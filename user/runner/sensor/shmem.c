/*
 * Without a cgroup, tmpfs and memfd pages that no process maps can only be estimated. The host's
 * Shmem says how much they have grown, and a job is charged with no more of that than it could
 * have allocated itself. When Shmem falls, every estimate falls, so the error is on the low side.
 */
#include "host/tmpfs.h"
#include "runner/sensor/source.h"

/* The host's figure lags by a little on each CPU, so this much may be claimed a round late. */
#define LAG_BYTES (4 * MIB)

/* Shmem moves by this much on an idle host. */
#define NOISE_BYTES (512 * KIB)

/* The most that the job can have added since the last call. */
static uint64_t shmem_suspect_bytes(struct sensor *sensor, uint32_t slot)
{
	struct watch *watch = &sensor->watches[slot];
	__s64 *allocated_bytes = &sensor->jobs[slot].shmem_bytes;

	if (!sensor->sees_allocations)
		return saturating_sub(tmpfs_open_bytes(sensor->config.proc_fd, watch->reaper),
				      watch->shmem_bytes);

	return MIN(watch->suspect_bytes, LAG_BYTES) +
	       (uint64_t)__atomic_exchange_n(allocated_bytes, 0, __ATOMIC_SEQ_CST);
}

static void shmem_charge(struct sensor *sensor, uint64_t grown_bytes)
{
	uint64_t total_bytes = 0;

	for_each_watch(watch, sensor) {
		watch->suspect_bytes = shmem_suspect_bytes(sensor, watch_slot(sensor, watch));
		total_bytes += watch->suspect_bytes;
	}

	for_each_watch(watch, sensor) {
		uint64_t bytes = watch->suspect_bytes;

		if (total_bytes > grown_bytes)
			bytes = (uint64_t)((double)bytes * (double)grown_bytes /
					   (double)total_bytes);
		watch->shmem_bytes += bytes;
		watch->suspect_bytes -= bytes;
	}
	lazy_attach_now(sensor);
}

/* first, if there is one, has just ended, and so is the likeliest to have freed it. */
static void shmem_credit(struct sensor *sensor, uint64_t freed_bytes, struct watch *first)
{
	uint64_t total_bytes = 0;

	if (first) {
		uint64_t bytes = MIN(freed_bytes, first->shmem_bytes);

		first->shmem_bytes -= bytes;
		freed_bytes -= bytes;
	}

	for_each_watch(watch, sensor)
		total_bytes += watch->shmem_bytes;

	for_each_watch(watch, sensor) {
		if (!watch->shmem_bytes || !freed_bytes)
			continue;

		watch->shmem_bytes = (uint64_t)((double)watch->shmem_bytes *
						(double)saturating_sub(total_bytes, freed_bytes) /
						(double)total_bytes);
	}
}

void shmem_estimate(struct sensor *sensor, struct watch *ended)
{
	uint64_t before_bytes = sensor->host_shmem_bytes, now_bytes;

	if (sensor->config.jobs_cgroup_fd >= 0 ||
	    memory_read_shmem(sensor->config.memory, &now_bytes))
		return;

	if (now_bytes > before_bytes + NOISE_BYTES)
		shmem_charge(sensor, now_bytes - before_bytes);
	else if (now_bytes < before_bytes)
		shmem_credit(sensor, before_bytes - now_bytes, ended);
	else
		return;

	sensor->host_shmem_bytes = now_bytes;
}

/* Every job has a few suspect pages, and another program's tmpfs must not get them all measured. */
bool shmem_has_moved(const struct watch *watch)
{
	return watch->shmem_bytes > watch->measured_shmem_bytes + NOISE_BYTES ||
	       watch->measured_shmem_bytes > watch->shmem_bytes + NOISE_BYTES;
}

/* Whether a new estimate could make a difference to any job. */
bool shmem_is_in_play(struct sensor *sensor)
{
	for_each_watch(watch, sensor) {
		int64_t bytes = LEDGER_READ(sensor->jobs[watch_slot(sensor, watch)].shmem_bytes);

		if (watch->shmem_bytes || watch->suspect_bytes + (uint64_t)bytes > NOISE_BYTES)
			return true;
	}
	return !sensor_has_brake(sensor);
}
