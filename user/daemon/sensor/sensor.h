/* The daemon's sensor. It sleeps until the kernel reports something, and then measures. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/policy/fault_hooks.h"
#include "daemon/sensor/brake.h"
#include "daemon/sensor/compiler_queue.h"
#include "daemon/sensor/hook_switch.h"
#include "daemon/sensor/room.h"
#include "daemon/sensor/scanner.h"

/* What a reload may change. */
struct daemon_sensor_rules {
	struct scanner_rules scanner;
	uint64_t poll_ns;
	uint64_t reserve_bytes, margin_bytes;
	bool counts_all_swap;
	bool never_brakes;
};

struct daemon_sensor_config {
	struct daemon_bpf_config bpf;
	const struct memory *memory; /* borrowed */
	const char *cgroup;	     /* the guarded folder, or NULL. Borrowed */
};

/* The observer has to set time_ns. */
typedef void daemon_sensor_observer(void *context, struct daemon_observation *seen);

struct daemon_sensor {
	struct daemon_sensor_config config;
	struct daemon_sensor_rules rules;
	struct daemon_bpf *bpf;
	struct daemon_brake brake;
	struct compiler_queue compilers;
	struct scanner *scanner;
	struct room_meter meter;
	struct fault_hooks hooks;
	struct hook_switch hook_switch;
	char *pressure_path;

	daemon_sensor_observer *observer;
	void *context;
	sd_event_source *timer, *ring, *parked, *rewound, *trigger, *events;

	/* The observer sets these two. */
	uint32_t stop; /* the number of the stop that is under way, or 0 */
	bool scan_wanted;

	int64_t measured_bytes; /* hw_host.grown_bytes, just before the last measurement */
	uint64_t room_bytes;	/* the distance to the reserve, from the last grant */
	uint64_t brakes, kills; /* hw_host's counts, as far as they have been observed */
};

/* Loads BPF, and logs its errors. It starts no thread. */
int daemon_sensor_open(struct daemon_sensor *sensor, const struct daemon_sensor_config *config);

/* Starts its threads, and adds the sensor's events to the loop. */
int daemon_sensor_start(struct daemon_sensor *sensor, sd_event *loop,
			daemon_sensor_observer *observer, void *context);

/* Takes away the room that is left before the line, until the next grant. */
void daemon_sensor_brake_now(struct daemon_sensor *sensor);

/* Removes the line and ends the parking. Call it first, as the rest of an exit may be slow. */
void daemon_sensor_disarm(struct daemon_sensor *sensor);
void daemon_sensor_close(struct daemon_sensor *sensor);

void daemon_sensor_set_rules(struct daemon_sensor *sensor, const struct daemon_sensor_rules *rules);

/* Measures now. If the observer sets scan_wanted, a scan follows at once. */
void daemon_sensor_round(struct daemon_sensor *sensor, enum cause cause);

/* Carries out DAEMON_GRANT, and sets the timer. */
void daemon_sensor_grant(struct daemon_sensor *sensor, const struct daemon_action *grant,
			 uint64_t interval_ns);
