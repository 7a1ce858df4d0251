/*
 * Decides when to attach the BPF programs for memory that RSS does not show. They run at every page
 * fault on the host, and are about half of highwater's cost. So they are attached only once polls
 * would be too slow: a line is near, or such memory has turned up. They then stay attached.
 */
#include "rules/projection.h"
#include "runner/sensor/source.h"

/* Three times what one EPYC core was measured to write to a memfd. */
#define CPU_BYTES_PER_S (4.0 * (double)GIB)

/* If available memory falls by this much more than RSS rises, hidden memory has turned up. */
#define UNEXPLAINED_BYTES (64 * MIB)

void lazy_attach_now(struct sensor *sensor)
{
	if (sensor->sees_allocations || !sensor_has_bpf(sensor) ||
	    sensor->source->attach_late_programs(sensor))
		return;

	/* Earlier allocations are missing from the ledger, so every job is due for a measurement.
	 */
	sensor->sees_allocations = true;
	for_each_watch(watch, sensor)
		watch->measure.measured_ns = 0;
}

static double lazy_attach_distance_bytes(const struct sensor *sensor)
{
	return (double)sensor->cpus * CPU_BYTES_PER_S * POLLS_AHEAD *
	       (double)sensor->config.poll_ns / (double)SECOND_NS;
}

void lazy_attach_if_needed(struct sensor *sensor)
{
	int64_t usage_bytes = LEDGER_READ(sensor->total->usage_bytes);
	int64_t unexplained_bytes =
		(int64_t)saturating_sub(sensor->most_available_bytes, sensor->available_bytes) -
		usage_bytes;

	if (sensor->sees_allocations || !sensor_has_bpf(sensor))
		return;

	for_each_watch(watch, sensor)
		unexplained_bytes += watch->corrected_bytes;

	sensor->most_available_bytes = MAX(sensor->most_available_bytes, sensor->available_bytes);
	if (unexplained_bytes > (int64_t)UNEXPLAINED_BYTES ||
	    (double)(sensor->total->line_bytes - usage_bytes) < lazy_attach_distance_bytes(sensor))
		lazy_attach_now(sensor);
}
