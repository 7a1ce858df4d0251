/* Stops a child of the daemon's own, so that whatever forbids that is found at the start. */
#pragma once

#include "daemon/sensor/sensor.h"

/* Logs. */
int self_test_run(const struct daemon_sensor *sensor);
