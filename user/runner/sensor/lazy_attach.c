/*
 * When the hooks for memory that RSS does not show come on. They fire at every page fault on the
 * host, and are about half of what highwater costs it. So they wait for as long as polls are soon
 * enough: no line is within reach, and no such memory has turned up. Once on, they stay on.
 */
#include "runner/sensor/source.h"

/* Three times what one EPYC core was measured to write to a memfd. */
#define CPU_BYTES_PER_S (4.0 * (double)GIB)

/* One poll to notice, and one to spare. */
#define POLLS 2

/* Available memory may fall by this much more than RSS rises. */
#define UNEXPLAINED_BYTES (64 * MIB)

void lazy_attach_now(struct sensor *sensor)
{
	if (sensor->sees_allocations || !sensor_has_brake(sensor) ||
	    sensor->source->hook_allocations(sensor))
		return;

	/* What came before is in no ledger until it has been measured. */
	sensor->sees_allocations = true;
	for_each_watch(watch, sensor)
		watch->measured_ns = 0;
}

static double lazy_attach_distance_bytes(const struct sensor *sensor)
{
	return get_nprocs() * CPU_BYTES_PER_S * POLLS * (double)sensor->config.poll_ns /
	       (double)SECOND_NS;
}

void lazy_attach_if_needed(struct sensor *sensor)
{
	int64_t usage_bytes = LEDGER_READ(sensor->total->usage_bytes);
	int64_t unexplained_bytes =
		(int64_t)saturating_sub(sensor->most_available_bytes, sensor->available_bytes) -
		usage_bytes;

	if (sensor->sees_allocations || !sensor_has_brake(sensor))
		return;

	for_each_watch(watch, sensor)
		unexplained_bytes += watch->unseen_bytes;

	sensor->most_available_bytes = MAX(sensor->most_available_bytes, sensor->available_bytes);
	if (unexplained_bytes > (int64_t)UNEXPLAINED_BYTES ||
	    (double)(sensor->total->line_bytes - usage_bytes) < lazy_attach_distance_bytes(sensor))
		lazy_attach_now(sensor);
}
