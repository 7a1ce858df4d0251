/* A live test of the brake, on a child of our own that allocates a little past a low cap. */
#pragma once

#include "runner/sensor/sensor.h"

#define BRAKE_TEST_CAP_BYTES (16 * MIB)

/*
 * Uses up slot 0 of a sensor that has not been started. Says how much the child had touched when it
 * was suspended. -ERANGE if it never was.
 */
int brake_test_run(struct sensor *sensor, uint64_t *touched_bytes);
