/* The signals for a victim. Each process is checked against the exclusions once more, by itself. */
#pragma once

#include "daemon/sensor/sensor.h"

/* SIGTERM and SIGCONT, with a kill line margin_bytes above each process. A runner is told first. */
void victim_stop(const struct daemon_sensor *sensor, const struct candidate *victim,
		 uint64_t margin_bytes);

void victim_kill(const struct daemon_sensor *sensor, const struct candidate *victim);
