/* The source for hosts without BPF. It has no brake, so it measures more often as a line nears. */
#include "runner/sensor/source.h"

/* About what a few cores can fault in with 4 KiB pages. Huge pages are faster, and overshoot. */
#define WORST_BYTES_PER_MS (4 * MIB)

#define SHORTEST_NS (2 * MS_NS)
#define WHILE_GROWING_NS (20 * MS_NS)

static int poll_open(struct sensor *sensor)
{
	sensor->total = calloc(1, sizeof(*sensor->total));
	sensor->jobs = calloc(sensor->config.slots, sizeof(*sensor->jobs));
	return sensor->total && sensor->jobs ? 0 : -ENOMEM;
}

static int poll_start(UNUSED struct sensor *sensor, UNUSED sd_event *loop)
{
	return 0;
}

static void poll_close(struct sensor *sensor)
{
	free(sensor->total);
	free(sensor->jobs);
}

/* The process tree under the reaper is all the membership that polling needs. */
static int poll_adopt(UNUSED struct sensor *sensor, UNUSED uint32_t slot, UNUSED pid_t reaper,
		      UNUSED bool adopted)
{
	return 0;
}

static int poll_lift_brake(UNUSED struct sensor *sensor, UNUSED uint32_t slot)
{
	return 0;
}

static uint64_t poll_interval_ns(const struct sensor *sensor, uint64_t grown_bytes)
{
	uint64_t interval_ns = grown_bytes >= MIB ? WHILE_GROWING_NS : UINT64_MAX;

	if (sensor->config.poll_fixed)
		return UINT64_MAX;

	for (uint32_t slot = 0; slot < sensor->config.slots; slot++) {
		int64_t room_bytes = ledger_room_bytes(sensor, slot);
		uint64_t safe_ms = (uint64_t)MAX(room_bytes, 0) / WORST_BYTES_PER_MS;

		if (sensor->watches[slot].job)
			interval_ns = MIN(interval_ns, MAX(safe_ms * MS_NS, SHORTEST_NS));
	}
	return interval_ns;
}

const struct source source_poll = {
	.name = "poll",
	.open = poll_open,
	.start = poll_start,
	.close = poll_close,
	.adopt = poll_adopt,
	.lift_brake = poll_lift_brake,
	.interval_ns = poll_interval_ns,
};
