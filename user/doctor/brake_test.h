/* Tests the brake on a child process that allocates past a low cap. */
#pragma once

#include "runner/sensor/sensor.h"

#define BRAKE_TEST_CAP_BYTES (16 * MIB)

/*
 * sensor must not have been started, and its slot 0 is used. Sets touched_bytes to how much memory
 * the child had touched when it was suspended. Returns -ERANGE if it was never suspended.
 */
int brake_test_run(struct sensor *sensor, uint64_t *touched_bytes);
