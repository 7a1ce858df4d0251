/* Tests the brake on a child process that allocates past a low cap. */
#pragma once

#include "engine/sensor/sensor.h"

#define BRAKE_TEST_CAP_BYTES (16 * MIB)

struct brake_test {
	uint64_t touched_bytes; /* by the child, when the brake held it */
	bool was_parked;	/* and not suspended by the backstop */
};

/*
 * sensor must not have been started, and its slot 0 is used. Returns -ERANGE if nothing held the
 * child.
 */
int brake_test_run(struct sensor *sensor, int proc_fd, struct brake_test *result);
