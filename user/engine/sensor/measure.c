/*
 * Measures one job. The quick figure comes from its cgroup or from RSS, on the event loop. If that
 * may count shared or lazily freed pages wrongly, a walk of the page tables follows on another
 * thread.
 *
 * Lazily freed pages can be written again without a page fault. So they stay in the ledger, and
 * when that reaches a line, the exact measurement has the kernel discard them. Where that is not
 * allowed, they leave the ledger, and the job is measured often instead.
 *
 * A cgroup is charged only for the file pages that its job was the first to read. So a job that
 * locks files is walked even if it has a cgroup.
 */
#include "base/clock.h"
#include "base/file.h"
#include "engine/sensor/source.h"
#include "engine/sensor/walk.h"
#include "host/keyfile.h"
#include "host/lazy_pages.h"

/* After this, a job's lock is taken to be stuck, and the policy gets a lower bound instead. */
#define WALK_PATIENCE_NS (2 * SECOND_NS)
#define WALK_PATIENCE_NS_PER_GIB (200 * MS_NS)
/* A job rests for this many times the CPU time of its last unrequested measurement. */
#define REST_FACTOR 8
#define REST_FACTOR_FOR_LAZY_PAGES 1
/* Locking pages that another process has locked already does not show in the host's figure. */
#define LOCKS_INTERVAL_NS SECOND_NS

static uint64_t measure_host_lazy_bytes(struct sensor *sensor)
{
	if (!sensor->host_lazy_is_fresh)
		sensor->host_lazy_bytes = lazy_pages_read_host_bytes(sensor->config.proc_fd);
	sensor->host_lazy_is_fresh = true;
	return sensor->host_lazy_bytes;
}

/* The most that the job can hold in lazily freed pages. */
static uint64_t measure_max_lazy_bytes(struct sensor *sensor, const struct watch *watch)
{
	uint64_t host_bytes = measure_host_lazy_bytes(sensor);

	return host_bytes == UINT64_MAX ? UINT64_MAX : host_bytes - watch->measure.host_lazy_bytes;
}

static int measure_cgroup(struct sensor *sensor, struct watch *watch)
{
	struct usage *quick = &watch->measure.quick;
	int err;

	if (watch->cgroup_fd < 0)
		return -ENOENT;

	if (!sensor->cgroups_are_flushed)
		cgroup_flush_stats(sensor->config.jobs_cgroup_fd);
	sensor->cgroups_are_flushed = true;
	err = cgroup_measure(watch->cgroup_fd, quick);
	if (!err && watch->is_root)
		quick->bytes = saturating_sub(quick->bytes, units_ledger_bytes(sensor));
	return err;
}

static uint64_t measure_clients_bytes(const struct sensor *sensor, const struct watch *watch)
{
	return watch->is_root ? sensor->family->clients_bytes : 0;
}

static pid_t measure_top_pid(const struct watch *watch)
{
	return watch->unit.pid ?: watch->reaper;
}

int measure_scan(struct sensor *sensor, struct watch *watch, struct usage *usage)
{
	struct measure_state *state = &watch->measure;
	uint64_t cpu_ns;
	int err;

	if (!watch->is_root)
		return usage_scan(sensor->config.proc_fd, measure_top_pid(watch), &state->scan,
				  usage);
	if (clock_now_ns() < state->scan_rest_until_ns)
		return 0;

	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	err = usage_scan(sensor->config.proc_fd, watch->reaper, &state->scan, usage);
	if (err)
		return err;

	usage->bytes += measure_clients_bytes(sensor, watch);
	state->scan.own_bytes += measure_clients_bytes(sensor, watch);
	state->scan_is_new = true;
	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	state->scan_rest_until_ns = clock_now_ns() + cpu_ns * REST_FACTOR;
	return 0;
}

int measure_quickly(struct sensor *sensor, struct watch *watch)
{
	struct measure_state *state = &watch->measure;
	int err;

	if (state->quick_is_fresh)
		return 0;

	/* If the cgroup has been removed, its processes may only have been moved out of it. */
	err = measure_cgroup(sensor, watch);
	if (err == -ENOENT || err == -ENODEV)
		err = measure_scan(sensor, watch, &state->quick);

	state->overstated_bytes = MAX(state->overstated_bytes, state->quick.file_bytes);
	state->quick_is_fresh = !err;
	return err;
}

/* Only a cgroup's quick figure is marked exact. */
static bool measure_is_from_cgroup(const struct watch *watch)
{
	return watch->measure.quick.exact;
}

/* Locking pages that are mapped already changes no RSS, so BPF does not see it. */
void measure_review_locks(struct sensor *sensor)
{
	char meminfo[KEYFILE_BYTES];
	uint64_t bytes;

	if (file_read(sensor->config.proc_fd, "meminfo", meminfo, sizeof(meminfo)) ||
	    keyfile_find(meminfo, "Mlocked", &bytes) ||
	    MAX(bytes, sensor->host_locked_bytes) - MIN(bytes, sensor->host_locked_bytes) <=
		    USAGE_NOISE_BYTES)
		return;

	sensor->host_locked_bytes = bytes;
	for_each_watch(watch, sensor)
		watch->measure.measured_ns = watch->measure.locks_checked_ns = 0;
}

static bool measure_may_lock_files(const struct sensor *sensor, struct watch *watch, bool exact)
{
	struct measure_state *state = &watch->measure;
	struct usage_scan scan = { .part = state->scan.part };
	/* BPF's ledger has locked pages, so they may be why it has braked the job. */
	bool is_unexplained = exact && ledger_usage_bytes(watch_job(sensor, watch)) >
					       state->quick.bytes + USAGE_NOISE_BYTES;
	struct usage usage;

	if ((is_unexplained || clock_now_ns() - state->locks_checked_ns >= LOCKS_INTERVAL_NS) &&
	    !usage_scan(sensor->config.proc_fd, watch->reaper, &scan, &usage)) {
		state->may_lock_files = usage.locked_bytes;
		state->locks_checked_ns = clock_now_ns();
	}
	free(scan.processes);
	return state->may_lock_files;
}

bool measure_always_walks(const struct watch *watch)
{
	return watch->measure.quick.may_share || watch->measure.lazy_bytes;
}

/*
 * A walk is most of the time from an alarm to its action, so it is left out where it adds nothing.
 */
static bool measure_needs_walk(struct sensor *sensor, struct watch *watch, bool exact)
{
	const struct usage *quick = &watch->measure.quick;

	if (measure_is_from_cgroup(watch))
		return measure_may_lock_files(sensor, watch, exact) ||
		       (quick->lazy_bytes > USAGE_NOISE_BYTES &&
			measure_max_lazy_bytes(sensor, watch));
	if (measure_always_walks(watch))
		return true;

	return exact && (!quick->is_one_process || measure_max_lazy_bytes(sensor, watch));
}

static int measure_start_walk(struct sensor *sensor, struct watch *watch, bool exact)
{
	uint64_t patience_ns =
		WALK_PATIENCE_NS + watch->measure.quick.bytes / GIB * WALK_PATIENCE_NS_PER_GIB;
	const struct walk request = {
		.proc_fd = sensor->config.proc_fd,
		.root = measure_top_pid(watch),
		.options = { .part = watch->measure.scan.part,
			     .max_lazy_bytes = measure_max_lazy_bytes(sensor, watch),
			     .discards_lazy_pages = exact },
		.is_exact = exact,
		.before_bytes = LEDGER_READ(watch_job(sensor, watch)->usage_bytes),
		.host_lazy_bytes = measure_host_lazy_bytes(sensor),
		.deadline_ns = clock_now_ns() + patience_ns,
	};

	watch->measure.walk = walk_start(sensor->walkers, &request);
	return watch->measure.walk ? -EINPROGRESS : -ENOMEM;
}

static struct usage measure_lower_bound(struct sensor *sensor, const struct watch *watch)
{
	struct usage usage = watch->measure.quick;

	if (!measure_is_from_cgroup(watch))
		usage = (struct usage){ .bytes = saturating_sub(
						watch->measure.scan.certain_bytes,
						measure_max_lazy_bytes(sensor, watch)) };

	usage.lazy_bytes = 0;
	usage.exact = false;
	usage.is_lower_bound = true;
	return usage;
}

/* The quick figure is newer than the walk, and shows what the job has freed since. */
static struct usage measure_combine(const struct sensor *sensor, const struct watch *watch)
{
	const struct usage *walked = &watch->measure.walk->usage;
	struct usage usage = watch->measure.quick;

	if (!measure_is_from_cgroup(watch)) {
		uint64_t most_bytes = usage.bytes;

		usage = *walked;
		usage.bytes = MIN(usage.bytes + measure_clients_bytes(sensor, watch), most_bytes);
	} else if (walked->exact) {
		usage.bytes += saturating_sub(usage.lazy_bytes, walked->lazy_bytes);
		usage.bytes += saturating_sub(walked->locked_bytes, usage.locked_bytes);
		usage.lazy_bytes = MIN(usage.lazy_bytes, walked->lazy_bytes);
	} else {
		usage.exact = false;
		usage.is_lower_bound = true;
	}
	return usage;
}

static int measure_through_walk(struct sensor *sensor, struct watch *watch, bool exact,
				struct measurement *result)
{
	struct measure_state *state = &watch->measure;
	const struct walk *walk = state->walk;
	int err;

	if (!walk)
		return measure_start_walk(sensor, watch, exact);
	if (!walk->finished && clock_now_ns() < walk->deadline_ns)
		return -EINPROGRESS;
	if (!walk->finished) {
		result->usage = measure_lower_bound(sensor, watch);
		return 0;
	}

	/* A routine walk began before the alarm, and has discarded nothing. */
	err = walk->err;
	if (err || (exact && !walk->is_exact)) {
		walk_release(TAKE(state->walk));
		return err ?: measure_start_walk(sensor, watch, exact);
	}

	*result = (struct measurement){ measure_combine(sensor, watch), walk->before_bytes };
	return 0;
}

/*
 * The job's mapped shmem is probably among the files that it has written, so the two are not added.
 */
static void measure_add_tmpfs(struct watch *watch, struct usage *usage)
{
	usage->bytes += saturating_sub(watch->shmem.bytes, usage->shmem_bytes);
	usage->shmem_bytes = MAX(usage->shmem_bytes, watch->shmem.bytes);
	watch->shmem.measured_bytes = watch->shmem.bytes;
}

int measure_job(struct sensor *sensor, struct watch *watch, bool exact, struct measurement *result)
{
	struct measure_state *state = &watch->measure;
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	int err;

	/* BPF has kept the ledger up to date, and an earlier scan would set it back. */
	if (sensor_has_bpf(sensor))
		state->scan_rest_until_ns = 0;

	result->before_bytes = LEDGER_READ(watch_job(sensor, watch)->usage_bytes);
	err = measure_quickly(sensor, watch);
	if (err)
		return err;

	if (state->walk || measure_needs_walk(sensor, watch, exact)) {
		err = measure_through_walk(sensor, watch, exact, result);
	} else {
		result->usage = state->quick;
		result->usage.lazy_bytes = 0;
		result->usage.exact |= exact;
		state->rest_until_ns =
			clock_now_ns() +
			(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * REST_FACTOR;
	}

	if (err)
		return err;

	measure_add_tmpfs(watch, &result->usage);
	unit_files_move(sensor, watch, &result->usage);
	paging_note_usage(sensor, watch);
	result->usage.bytes += paging_kept_bytes(watch);
	return 0;
}

bool measure_has_result(const struct watch *watch)
{
	return watch->measure.walk && watch->measure.walk->finished;
}

void measure_consume(struct watch *watch, const struct usage *usage)
{
	struct measure_state *state = &watch->measure;
	const struct walk *walk = state->walk;

	state->measured_ns = clock_now_ns();
	state->measured_bytes = usage->bytes;
	state->lazy_bytes = usage->lazy_bytes > USAGE_NOISE_BYTES ? usage->lazy_bytes : 0;
	state->overstated_bytes =
		MAX(state->overstated_bytes,
		    usage->file_bytes + usage->repeated_bytes + state->lazy_bytes);
	if (!measure_has_result(watch))
		return;

	if (walk->is_exact)
		state->keeps_lazy_pages = state->lazy_bytes;
	if (walk->usage.exact && walk->usage.lazy_bytes <= USAGE_NOISE_BYTES &&
	    !measure_is_from_cgroup(watch))
		state->host_lazy_bytes = walk->host_lazy_bytes;
	state->rest_until_ns =
		walk->finished_ns +
		walk->cpu_ns * (state->keeps_lazy_pages ? REST_FACTOR_FOR_LAZY_PAGES : REST_FACTOR);
	if (!watch->wanted)
		walk_release(TAKE(state->walk));
}

uint64_t measure_lazy_in_ledger_bytes(const struct watch *watch)
{
	return watch->measure.keeps_lazy_pages ? 0 : watch->measure.lazy_bytes;
}

/* Whether writing to its lazily freed pages could take the job past a line unseen. */
bool measure_watches_lazy_pages(const struct sensor *sensor, const struct watch *watch)
{
	return watch->measure.keeps_lazy_pages && watch->measure.lazy_bytes &&
	       (int64_t)watch->measure.lazy_bytes >
		       ledger_room_bytes(sensor, watch_slot(sensor, watch));
}

void measure_restart(struct watch *watch)
{
	walk_release(TAKE(watch->measure.walk));
	watch->measure.measured_ns = 0;
}

void measure_free(struct watch *watch)
{
	walk_release(TAKE(watch->measure.walk));
	free(TAKE(watch->measure.scan.processes));
}
