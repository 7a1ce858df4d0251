/*
 * Without a cgroup, pages of shmem that no process maps can only be estimated. The
 * estimate must never be too high, because a job can fail on it. So a job is charged only with
 * what there is evidence for, of either kind:
 *
 *   - shmem that it has been seen to have open or mapped for writing, and that still exists;
 *   - with BPF, the pages that it has created, less everything that may have been its own and was
 * freed.
 *
 * Both sensors look for the first kind alike, so BPF never counts less than polling. Evidence that
 * may include older or swapped pages counts only as far as the host's Shmem has risen during the
 * attempt. That bound is too low whenever another program frees shmem, so the rest is exempt.
 */
#include "base/clock.h"
#include "engine/sensor/source.h"
#include "engine/sensor/walk.h"

/* Shmem moves by this much on an idle host. */
#define NOISE_BYTES (512 * KIB)

/* After a listing of its mappings, a job rests for this many times the CPU time that it took. */
#define REST_FACTOR 8
#define LEAST_REST_NS MS_NS

/* Returns what the job has freed beyond its own writes. Those pages may have been another job's. */
static uint64_t shmem_collect_writes(struct sensor *sensor, struct watch *watch, bool *has_written)
{
	int64_t new_bytes = LEDGER_TAKE(watch_job(sensor, watch)->written_bytes);
	int64_t bytes = (int64_t)watch->shmem.written_bytes + new_bytes;

	*has_written = new_bytes > (int64_t)NOISE_BYTES;
	watch->shmem.written_bytes = (uint64_t)MAX(bytes, 0);
	return (uint64_t)MAX(-bytes, 0);
}

/*
 * The sizes from a listing are a little old. Whatever the host has freed since may have been there.
 */
static void shmem_charge(struct shmem_estimate *shmem)
{
	uint64_t seen_bytes =
		shmem->files.bytes + saturating_sub(shmem->files.mapped_bytes, shmem->fallen_bytes);
	struct sysinfo host;

	shmem->bytes = MIN(MAX(shmem->written_bytes, seen_bytes), shmem->host_risen_bytes);
	if (seen_bytes > shmem->bytes && !shmem->files.may_be_older && !sysinfo(&host))
		shmem->bytes = MAX(shmem->bytes,
				   saturating_sub(seen_bytes, (host.totalswap - host.freeswap) *
								      host.mem_unit));
}

static bool shmem_take_listing(struct shmem_estimate *shmem)
{
	const struct walk *listing = shmem->listing;

	if (!listing || !listing->finished)
		return false;

	tmpfs_files_take_mapped(&shmem->files, &listing->mapped);
	shmem->fallen_bytes = shmem->listing_fallen_bytes;
	shmem->rest_until_ns =
		listing->finished_ns + MAX(listing->cpu_ns * REST_FACTOR, LEAST_REST_NS);
	walk_release(TAKE(shmem->listing));
	return true;
}

/* Reading a job's mappings can wait for its mmap lock, so a later round gets the result. */
static void shmem_start_listing(struct sensor *sensor, struct watch *watch)
{
	struct shmem_estimate *shmem = &watch->shmem;

	if (!shmem->wants_listing || shmem->listing || clock_now_ns() < shmem->rest_until_ns)
		return;

	shmem->listing = walk_start(
		sensor->walkers, &(struct walk){ .proc_fd = sensor->config.proc_fd,
						 .root = watch->reaper,
						 .lists_mapped = true,
						 .mapped = { .skipped = shmem->files.skipped,
							     .since_ns = shmem->files.since_ns } });
	shmem->wants_listing = !shmem->listing;
	shmem->listing_fallen_bytes = 0;
}

/* The host's Shmem was before_bytes at the last call. */
static void shmem_look_for_files(struct sensor *sensor, struct watch *watch, uint64_t before_bytes,
				 bool has_written)
{
	uint64_t fallen_bytes = saturating_sub(before_bytes, sensor->host_shmem_bytes);
	/* Another program's larger fall can hide the job's growth. */
	bool may_have_grown = has_written || sensor->host_shmem_bytes > before_bytes ||
			      fallen_bytes > NOISE_BYTES;
	struct shmem_estimate *shmem = &watch->shmem;

	shmem->fallen_bytes += fallen_bytes;
	shmem->listing_fallen_bytes += fallen_bytes;
	if (shmem_take_listing(shmem) || may_have_grown ||
	    shmem->files.bytes + shmem->files.mapped_bytes > NOISE_BYTES)
		tmpfs_files_update(&shmem->files, sensor->config.proc_fd, watch->reaper);

	shmem->wants_listing |=
		may_have_grown || (shmem->files.mapped_bytes && shmem->fallen_bytes);
	shmem_start_listing(sensor, watch);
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

		if (watch->unit.pid)
			continue;

		freed_bytes += shmem_collect_writes(sensor, watch, &has_written);
		shmem->host_risen_bytes = saturating_sub(
			shmem->host_risen_bytes + sensor->host_shmem_bytes, before_bytes);
		shmem_look_for_files(sensor, watch, before_bytes, has_written);
	}

	for_each_watch(watch, sensor) {
		watch->shmem.written_bytes =
			saturating_sub(watch->shmem.written_bytes, freed_bytes);
		shmem_charge(&watch->shmem);
	}
	if (has_risen)
		fault_hooks_attach(sensor);
}

/* What an attempt that has ended has left in files. */
uint64_t shmem_left_bytes(struct sensor *sensor, struct watch *ended)
{
	if (!ended->shmem.bytes)
		return 0;

	/* It has no mappings any more. */
	walk_release(TAKE(ended->shmem.listing));
	tmpfs_files_take_mapped(&ended->shmem.files, &(struct tmpfs_files){ 0 });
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
		if (watch->shmem.bytes || watch->shmem.written_bytes || watch->shmem.listing ||
		    LEDGER_READ(watch_job(sensor, watch)->written_bytes) > (int64_t)NOISE_BYTES)
			return true;
	}
	return !sensor_has_bpf(sensor);
}

void shmem_free(struct watch *watch)
{
	walk_release(TAKE(watch->shmem.listing));
	tmpfs_files_free(&watch->shmem.files);
}
