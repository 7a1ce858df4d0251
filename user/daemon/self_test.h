/* Stops a child through the real kill path, so that whatever forbids that is found at the start. */
#pragma once

#include "daemon/sensor/sensor.h"

/* Call before the sensor has rules, and before any thread starts. Logs its errors. */
int self_test_run(struct daemon_sensor *sensor);
