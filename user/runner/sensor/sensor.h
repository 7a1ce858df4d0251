/* The sensor turns the kernel's events and its own measurements into observations. */
#pragma once

#include <sys/sysinfo.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/util.h"
#include "host/exit_stats.h"
#include "host/memory.h"
#include "runner/policy/observation.h"

enum sensor_kind {
	SENSOR_AUTO,
	SENSOR_BPF,
	SENSOR_POLL,
};

struct sensor_config {
	enum sensor_kind kind;
	uint32_t slots;
	uint64_t poll_ns;
	bool poll_fixed;    /* --poll was given, so the poll sensor never samples faster */
	bool wake_only;	    /* never SIGSTOP from BPF */
	int proc_fd;	    /* borrowed, like memory */
	int jobs_cgroup_fd; /* borrowed too, or -1 */
	const struct memory *memory;
};

/* It may call any function here but sensor_close(). The sensor leaves time_ns unset. */
typedef void sensor_observer(void *context, struct observation observation);

struct sensor;

/*
 * How much each CPU gathers before it adds to a counter that all share. That is the kernel's rule
 * for RSS, and BPF follows it for other memory: the more CPUs, the more seldom each one writes.
 */
static inline uint64_t sensor_batch_bytes(void)
{
	return MAX(32, 2 * (uint64_t)get_nprocs()) * (uint64_t)getpagesize();
}

/* The only step that needs privilege. Logs. */
int sensor_open(const struct sensor_config *config, struct sensor **sensor);
int sensor_start(struct sensor *sensor, sd_event *loop, uint64_t margin_bytes,
		 sensor_observer *observer, void *context);
void sensor_close(struct sensor *sensor);

bool sensor_has_brake(const struct sensor *sensor);
const char *sensor_name(const struct sensor *sensor);

/* Why SENSOR_AUTO did not get BPF, or NULL. */
const char *sensor_fallback_reason(const struct sensor *sensor);

/* Attaches each tracepoint that the BPF sensor would use, and names it. The poll sensor has none.
 */
typedef void sensor_hook_visitor(void *context, const char *hook, bool attached);
void sensor_for_each_hook(struct sensor *sensor, sensor_hook_visitor *visit, void *context);

/* Each poll reads this file. It is borrowed. Call before sensor_start(). */
void sensor_watch_pressure(struct sensor *sensor, const char *path);

/* Polls at once, so that the first job need not start blind. */
void sensor_poll(struct sensor *sensor);

/* From now on, the descendants of reaper are the processes of this slot's attempts. */
int sensor_adopt(struct sensor *sensor, uint32_t slot, pid_t reaper);
void sensor_disown(struct sensor *sensor, uint32_t slot);

/* Call before an attempt's first process exists. */
void sensor_begin(struct sensor *sensor, uint32_t slot, uint64_t job, uint64_t cap_bytes);

/* The attempt has a cgroup, which from now on confirms its usage. It is borrowed until the end. */
void sensor_confine(struct sensor *sensor, uint32_t slot, int cgroup_fd);

/*
 * Call when its last process is gone. Observes a kill that has not been reported yet, and returns
 * OBSERVED_ENDED for the caller to complete.
 */
struct observation sensor_end(struct sensor *sensor, uint32_t slot,
			      const struct exit_stats *exit_stats);

/* Sets the line for all jobs together. */
void sensor_grant(struct sensor *sensor, uint64_t line_bytes);

/* Replaces a job's brake with a kill line, for the time of a stop. */
void sensor_set_kill_line(struct sensor *sensor, uint32_t slot, uint64_t kill_bytes);

/* Resumes what BPF has suspended, and nothing else. After an error, call it again later. */
int sensor_lift_brake(struct sensor *sensor, uint32_t slot);

/* Asks for an exact measurement of one job, or of all if it is 0, as the loop's next step. */
void sensor_request(struct sensor *sensor, uint64_t job);

struct sensor_losses {
	uint64_t samples, alarms, signals, processes;
};

struct sensor_losses sensor_losses(const struct sensor *sensor);
