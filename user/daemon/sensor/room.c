#include "daemon/sensor/room.h"

#include <fcntl.h>

#include "base/clock.h"
#include "daemon/sensor/swap_room.h"
#include "host/psi.h"

#define LISTS_INTERVAL_NS SECOND_NS

/* The reserve is near when it is less than this part of the memory away. */
#define NEAR_DIVISOR 4

static bool room_needs_lists(const struct room_meter *meter, const struct memory_reading *reading,
			     bool is_for_decision)
{
	return !reading->cgroup &&
	       reading->available_bytes <
		       meter->reserve_bytes + reading->total_bytes / NEAR_DIVISOR &&
	       (is_for_decision || clock_now_ns() - meter->listed_ns >= LISTS_INTERVAL_NS);
}

/* Growth that MemAvailable does not show has come from the lists. */
static void room_age_lists(struct room_meter *meter, uint64_t grown_bytes,
			   struct memory_reading *reading)
{
	uint64_t expected_bytes = saturating_sub(meter->room.available_bytes, grown_bytes);
	uint64_t used_bytes = MIN(saturating_sub(reading->available_bytes, expected_bytes),
				  MIN(grown_bytes, meter->listed_bytes));

	meter->listed_bytes -= used_bytes;
	reading->available_bytes -= used_bytes;
}

void room_measure(struct room_meter *meter, uint64_t grown_bytes, bool is_for_decision)
{
	struct memory_reading reading;
	int err;

	err = memory_read_given_lists(meter->memory, meter->listed_bytes, &reading);
	if (!err && !reading.cgroup)
		room_age_lists(meter, grown_bytes, &reading);
	if (!err && room_needs_lists(meter, &reading, is_for_decision)) {
		meter->listed_bytes = memory_read_listed_bytes(meter->proc_fd);
		meter->listed_ns = clock_now_ns();
		err = memory_read_given_lists(meter->memory, meter->listed_bytes, &reading);
	}

	if (!err) {
		if (!meter->counts_all_swap)
			swap_room_limit(meter->proc_fd, meter->block_fd, &reading);
		meter->room = (struct room){ .available_bytes = reading.available_bytes,
					     .swap_free_bytes = reading.swap_free_bytes,
					     .swap_total_bytes = reading.swap_total_bytes,
					     .shmem_bytes = reading.shmem_bytes };
	}
	psi_read_full(AT_FDCWD, meter->pressure_path, &meter->room.pressure);
}
