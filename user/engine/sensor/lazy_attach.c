/*
 * Decides which of the BPF programs for memory that RSS does not show are attached. They run at
 * every page fault on the host, and are most of highwater's cost. So each is attached only while
 * polls would be too slow without it.
 */
#include "base/clock.h"
#include "engine/sensor/source.h"
#include "rules/projection.h"

/* Three times what one EPYC core was measured to write to a memfd. */
#define CPU_BYTES_PER_S (4.0 * (double)GIB)

/* If available memory falls by this much more than RSS rises, hidden memory has turned up. */
#define UNEXPLAINED_BYTES (64 * MIB)

/*
 * Without the program for copies, those count as other allocations, and the brake for them waits
 * for a measurement. That program is attached within this distance of a line, or within a few times
 * the job's size, which is what a few forks could copy.
 */
#define COPIES_NEAR_BYTES (256 * MIB)
#define COPIES_NEAR_FACTOR 4

/* Attaching takes milliseconds, so a program stays this long after it was last needed. */
#define LINGER_NS (2 * SECOND_NS)

static void lazy_attach_raise(struct sensor *sensor, enum late_programs wanted)
{
	if (wanted <= sensor->late.attached || sensor->source->set_late_programs(sensor, wanted))
		return;

	/*
	 * Earlier allocations are missing from the ledger, so every job is due for a measurement.
	 */
	sensor->late.attached = wanted;
	for_each_watch(watch, sensor)
		watch->measure.measured_ns = 0;
}

void lazy_attach_for_good(struct sensor *sensor)
{
	sensor->late.has_seen_hidden_memory = true;
	if (sensor_has_bpf(sensor))
		lazy_attach_raise(sensor, LATE_ALL);
}

static bool lazy_attach_finds_hidden_memory(struct sensor *sensor)
{
	int64_t unexplained_bytes = (int64_t)saturating_sub(sensor->most_available_bytes,
							    sensor->host.available_bytes) -
				    LEDGER_READ(sensor->total->usage_bytes);

	for_each_watch(watch, sensor)
		unexplained_bytes += watch->corrected_bytes;

	sensor->most_available_bytes =
		MAX(sensor->most_available_bytes, sensor->host.available_bytes);
	return unexplained_bytes > (int64_t)UNEXPLAINED_BYTES;
}

static enum late_programs lazy_attach_choose(struct sensor *sensor)
{
	double reach_bytes = (double)sensor->cpus * CPU_BYTES_PER_S * POLLS_AHEAD *
			     (double)sensor->config.poll_ns / (double)SECOND_NS;
	enum late_programs wanted = LATE_NONE;

	if (sensor->late.has_seen_hidden_memory ||
	    (double)(sensor->total->line_bytes - LEDGER_READ(sensor->total->usage_bytes)) <
		    reach_bytes)
		return LATE_ALL;

	for_each_watch(watch, sensor) {
		const struct hw_job *job = watch_job(sensor, watch);
		uint64_t usage_bytes = ledger_usage_bytes(job);

		if (job->cap_bytes == HW_NO_LINE)
			continue;
		if (saturating_sub((uint64_t)job->cap_bytes, usage_bytes) <
		    MAX(COPIES_NEAR_BYTES, COPIES_NEAR_FACTOR * usage_bytes))
			return LATE_ALL;
		wanted = LATE_ALLOCATIONS;
	}
	return wanted;
}

void lazy_attach_if_needed(struct sensor *sensor)
{
	if (sensor_has_bpf(sensor) && sensor->late.attached != LATE_ALL)
		lazy_attach_raise(sensor, lazy_attach_choose(sensor));
}

void lazy_attach_review(struct sensor *sensor)
{
	uint64_t now_ns = clock_now_ns();
	enum late_programs wanted;

	if (!sensor_has_bpf(sensor))
		return;

	/* With the program for allocations, BPF sees hidden memory by itself. */
	if (lazy_attach_finds_hidden_memory(sensor) && sensor->late.attached == LATE_NONE)
		sensor->late.has_seen_hidden_memory = true;

	wanted = lazy_attach_choose(sensor);
	lazy_attach_raise(sensor, wanted);
	if (!sensor_has_bpf(sensor))
		return;

	/* Without a cgroup, a job's tmpfs is counted from what those programs have seen. */
	if (wanted >= sensor->late.attached || shmem_is_relevant(sensor))
		sensor->late.needed_ns = now_ns;
	if (now_ns - sensor->late.needed_ns < LINGER_NS ||
	    sensor->source->set_late_programs(sensor, wanted))
		return;

	sensor->late.attached = wanted;
	sensor->most_available_bytes = sensor->host.available_bytes +
				       (uint64_t)MAX(LEDGER_READ(sensor->total->usage_bytes), 0);
}
