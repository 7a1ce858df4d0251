/*
 * Without a cgroup, pages of tmpfs and memfds that no process maps can only be estimated. The
 * estimate must never be too high, because a job can fail on it. So a job is charged only with
 * what there is evidence for, of either kind:
 *
 *   - files that it has been seen writing, and that still exist;
 *   - with BPF, what it has written, less everything that may have been its own and was freed.
 *
 * It is also charged with no more than the host's Shmem has risen during the attempt.
 */
#include "runner/sensor/source.h"

/* Shmem moves by this much on an idle host. */
#define NOISE_BYTES (512 * KIB)

/* Returns what the job has freed beyond its own writes. Those pages may have been another job's. */
static uint64_t shmem_collect_writes(struct sensor *sensor, struct watch *watch, bool *has_written)
{
	int64_t new_bytes = LEDGER_TAKE(watch_job(sensor, watch)->written_bytes);
	int64_t bytes = (int64_t)watch->shmem.written_bytes + new_bytes;

	*has_written = new_bytes > (int64_t)NOISE_BYTES;
	watch->shmem.written_bytes = (uint64_t)MAX(bytes, 0);
	return (uint64_t)MAX(-bytes, 0);
}

static void shmem_charge(struct shmem_estimate *shmem)
{
	shmem->bytes = MIN(MAX(shmem->written_bytes, shmem->files.bytes), shmem->host_risen_bytes);
}

void shmem_estimate(struct sensor *sensor)
{
	uint64_t before_bytes = sensor->host_shmem_bytes, now_bytes, freed_bytes;
	bool has_risen;

	if (sensor->config.jobs_cgroup_fd >= 0 ||
	    memory_read_shmem(sensor->config.memory, &now_bytes))
		return;

	has_risen = now_bytes > before_bytes + NOISE_BYTES;
	if (has_risen || now_bytes < before_bytes)
		sensor->host_shmem_bytes = now_bytes;

	freed_bytes = (uint64_t)LEDGER_TAKE(sensor->total->freed_shmem_bytes);
	for_each_watch(watch, sensor) {
		struct shmem_estimate *shmem = &watch->shmem;
		bool has_written;

		freed_bytes += shmem_collect_writes(sensor, watch, &has_written);
		shmem->host_risen_bytes = saturating_sub(
			shmem->host_risen_bytes + sensor->host_shmem_bytes, before_bytes);
		if (shmem->files.count || has_written || (has_risen && !sensor->late.attached))
			tmpfs_files_update(&shmem->files, sensor->config.proc_fd, watch->reaper);
	}

	for_each_watch(watch, sensor) {
		watch->shmem.written_bytes =
			saturating_sub(watch->shmem.written_bytes, freed_bytes);
		shmem_charge(&watch->shmem);
	}
	if (has_risen && !sensor->late.attached)
		lazy_attach_for_good(sensor);
}

/* What an attempt that has ended has left in files. */
uint64_t shmem_left_bytes(struct sensor *sensor, struct watch *ended)
{
	if (!ended->shmem.bytes)
		return 0;

	shmem_estimate(sensor);
	return ended->shmem.bytes;
}

bool shmem_has_moved(const struct watch *watch)
{
	const struct shmem_estimate *shmem = &watch->shmem;

	return shmem->bytes > shmem->measured_bytes + NOISE_BYTES ||
	       shmem->measured_bytes > shmem->bytes + NOISE_BYTES;
}

/* Whether a new estimate could change any job's usage. */
bool shmem_is_relevant(struct sensor *sensor)
{
	for_each_watch(watch, sensor) {
		if (watch->shmem.bytes || watch->shmem.written_bytes ||
		    LEDGER_READ(watch_job(sensor, watch)->written_bytes) > (int64_t)NOISE_BYTES)
			return true;
	}
	return !sensor_has_bpf(sensor);
}
