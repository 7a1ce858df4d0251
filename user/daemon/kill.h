/*
 * The kill path. A victim's processes are first marked in BPF with the number of the stop, and
 * signals then go only to marked processes. So a restarted service, or a job's next attempt, is
 * never taken for the victim. Nothing here allocates.
 */
#pragma once

#include "daemon/policy/victim.h"
#include "daemon/sensor/sensor.h"

#define KILL_RELEASES_MAX 16

struct kill_result {
	struct signal_outcome outcome;
	/* The largest processes that got SIGKILL, for process_mrelease(), up to a pid of 0. */
	struct process killed[KILL_RELEASES_MAX];
};

/*
 * Marks the processes that were chosen from the sensor's last scan, and those that have joined them
 * since. Each gets a kill line margin_bytes above its size. A job's runner is told.
 */
void kill_mark_victim(struct daemon_sensor *sensor, const struct victim_choice *choice,
		      uint64_t margin_bytes);

/*
 * Sends SIGTERM to the processes of sensor->stop, and lets them run. The main process of a service
 * or container, main_pid, gets SIGKILL instead. An exit at SIGTERM can look clean, and then a
 * policy of restarting on failure would leave it down.
 */
struct kill_result kill_terminate(struct daemon_sensor *sensor, uint64_t main_pid);

/* Sends SIGKILL to the processes of sensor->stop. */
struct kill_result kill_destroy(struct daemon_sensor *sensor);
