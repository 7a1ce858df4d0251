/* The daemon's sensor: it sleeps until the kernel has something to say, and then measures. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/sensor/scan.h"
#include "host/memory.h"

/* What a reload may change. */
struct daemon_sensor_rules {
	struct scan_patterns patterns;
	uint64_t poll_ns;
	uint64_t total_bytes, margin_bytes;
	bool counts_all_swap; /* as earlyoom does, zram and all */
	bool never_brakes;
};

struct daemon_sensor_config {
	struct daemon_bpf_config bpf;
	const struct memory *memory; /* borrowed */
	const char *cgroup;	     /* the guarded folder, or NULL. Borrowed */
};

/* It leaves time_ns unset. */
typedef void daemon_sensor_observer(void *context, struct daemon_observation *seen);

struct daemon_sensor {
	struct daemon_sensor_config config;
	struct daemon_sensor_rules rules;
	struct daemon_bpf *bpf;
	struct scan *scan;
	char *pressure_path;

	daemon_sensor_observer *observer;
	void *context;
	sd_event_source *timer, *ring, *trigger, *events;

	const struct candidate
		*victim;	/* whose remains each round counts, or NULL. The caller sets it */
	struct room room;	/* the last */
	int64_t measured_bytes; /* hw_host.grown_bytes, just before that */
	uint64_t shmem_floor_bytes, shmem_floor_ns;
	uint64_t brakes, kills; /* hw_host's, as far as they have been observed */
	bool scan_wanted;
};

/* Logs. */
int daemon_sensor_open(struct daemon_sensor *sensor, const struct daemon_sensor_config *config);
int daemon_sensor_start(struct daemon_sensor *sensor, sd_event *loop,
			daemon_sensor_observer *observer, void *context);
void daemon_sensor_close(struct daemon_sensor *sensor);

void daemon_sensor_set_rules(struct daemon_sensor *sensor, const struct daemon_sensor_rules *rules);

/* Measures now. If the observer sets scan_wanted, a scan follows at once. */
void daemon_sensor_round(struct daemon_sensor *sensor, enum cause cause);

/* A scan that no policy hears of. */
int daemon_sensor_survey(struct daemon_sensor *sensor, struct scan_result *result);

/* Carries out DAEMON_GRANT, and sets the timer. */
void daemon_sensor_grant(struct daemon_sensor *sensor, const struct daemon_action *grant,
			 uint64_t interval_ns);

/* Whether a process is part of a victim. A job's next attempt, or a restarted service, may be too.
 */
bool daemon_sensor_belongs_to(const struct candidate *victim, const struct hw_process_info *info);
