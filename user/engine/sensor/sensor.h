/* The sensor turns the kernel's events and its own measurements into observations. */
#pragma once

#include <sys/sysinfo.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/util.h"
#include "engine/policy/observation.h"
#include "host/activity.h"
#include "host/bpf_refusal.h"
#include "host/exit_stats.h"
#include "host/memory.h"
#include "host/pid_set.h"

enum sensor_kind {
	SENSOR_AUTO,
	SENSOR_BPF,
	SENSOR_POLL,
};

struct sensor_config {
	enum sensor_kind kind;
	uint32_t slots;
	uint32_t usual_slots; /* -j. The other slots are there for `highwater control` */
	uint64_t poll_ns;
	uint64_t room_bytes; /* to the nearest line. With enough, BPF loads after the first job
				starts */
	bool poll_fixed;     /* --poll was given, so the poll sensor never samples faster */
	bool wake_only;	     /* never SIGSTOP from BPF */
	int proc_fd;	     /* borrowed, like memory */
	int jobs_cgroup_fd;  /* borrowed too, or -1 */
	const struct memory *memory;
};

/* An observer may call any function here except sensor_close(). The sensor leaves time_ns unset. */
typedef void sensor_observer(void *context, struct observation observation);

struct parking;
struct sensor;

/*
 * How much each CPU collects before it adds to a shared counter. The kernel uses this formula for
 * RSS, and the BPF programs use it for other memory. With more CPUs, each one writes less often.
 */
static inline uint64_t sensor_batch_bytes(void)
{
	return MAX(32, 2 * (uint64_t)get_nprocs()) * (uint64_t)getpagesize();
}

/* This is the only step that needs root. Logs its errors. */
int sensor_open(const struct sensor_config *config, struct sensor **sensor);
/*
 * Starts the parking thread, so from here on the caller must not use SIGCHLD: see brake/parking.h.
 */
int sensor_start(struct sensor *sensor, sd_event *loop, uint64_t margin_bytes,
		 sensor_observer *observer, void *context);
void sensor_close(struct sensor *sensor);

/*
 * Starts to load BPF's programs, if sensor_open() has left that for later. That takes a CPU for
 * about 60 ms, so call it once the first jobs have started.
 */
void sensor_begin_loading(struct sensor *sensor);

bool sensor_has_bpf(const struct sensor *sensor);
const char *sensor_name(const struct sensor *sensor);

/* Why SENSOR_AUTO did not get BPF, or NULL. */
const struct bpf_refusal *sensor_bpf_refusal(const struct sensor *sensor);

/*
 * Attaches each tracepoint that the BPF sensor would use, and names it. The poll sensor has none.
 */
typedef void sensor_tracepoint_visitor(void *context, const char *hook, bool attached);
void sensor_for_each_tracepoint(struct sensor *sensor, sensor_tracepoint_visitor *visit,
				void *context);

/* Each poll reads this file. It is borrowed. Call before sensor_start(). */
void sensor_watch_pressure(struct sensor *sensor, const char *path);

/* Polls at once, so that the policy knows the available memory before the first job starts. */
void sensor_poll(struct sensor *sensor);

/* From now on, the descendants of reaper are the processes of this slot's attempts. */
void sensor_adopt(struct sensor *sensor, uint32_t slot, pid_t reaper);
void sensor_disown(struct sensor *sensor, uint32_t slot);

struct sensor_attempt {
	uint64_t job;
	uint64_t cap_bytes;	    /* 0 for none */
	bool unbraked;		    /* never parked or suspended, so only the kill line applies */
	bool unrepeatable, is_root; /* as in struct observation */
	struct process unit;	    /* for a later attempt of a unit. Otherwise its pid is 0 */
};

/* The processes of a root that are not measured with it. */
struct sensor_family {
	struct pid_set clients; /* what these run is another job */
	uint64_t clients_bytes; /* their own size, which counts toward the root */
	struct pid_set units;
};

/* Call before a root's attempt. family is borrowed until the process exits. */
void sensor_watch_family(struct sensor *sensor, struct sensor_family *family);

/* Gets the observer's context, and a process of the root that has reached the size of a unit. */
typedef void sensor_unit_finder(void *context, pid_t pid);
void sensor_find_units(struct sensor *sensor, sensor_unit_finder *finder);

/* Moves a process from the root to a slot, and begins its first attempt there. */
void sensor_adopt_unit(struct sensor *sensor, uint32_t slot, uint64_t job,
		       const struct process *process);
/* Observes the sizes after that move. Call it when the policy knows the job. */
void sensor_report_unit(struct sensor *sensor, uint32_t slot);
void sensor_disown_unit(struct sensor *sensor, uint32_t slot, pid_t pid);

/* See ACTION_HOLD_SPAWNERS. */
void sensor_hold_spawners(struct sensor *sensor, bool hold);

/* The last reading that has succeeded. */
const struct memory_reading *sensor_host(const struct sensor *sensor);

/* What the most active thread of any job is doing. */
enum activity sensor_read_activity(struct sensor *sensor);

/* Whether there is such a job, and none of its threads is running. */
bool sensor_job_rests(struct sensor *sensor, uint64_t job);

/* Call before an attempt's first process exists. */
void sensor_begin(struct sensor *sensor, uint32_t slot, const struct sensor_attempt *attempt);

/* From now on, the attempt is measured through this cgroup. The descriptor is borrowed. */
void sensor_set_cgroup(struct sensor *sensor, uint32_t slot, int cgroup_fd);

/*
 * Call when its last process is gone. Observes a kill that has not been reported yet, and returns
 * OBSERVED_ENDED for the caller to complete.
 */
struct observation sensor_end(struct sensor *sensor, uint32_t slot,
			      const struct exit_stats *exit_stats);

/* The figures of ACTION_GRANT. */
void sensor_grant(struct sensor *sensor, uint64_t line_bytes, uint64_t followers_line_bytes,
		  uint64_t unit_bytes);
void sensor_set_follower(struct sensor *sensor, uint32_t slot, bool is_follower);

/* Replaces a job's brake with a kill line, for the time of a stop. */
void sensor_set_kill_line(struct sensor *sensor, uint32_t slot, uint64_t kill_bytes);

/* From now on, parks each of the job's threads that grows, even under the lines. */
void sensor_pause(struct sensor *sensor, uint32_t slot);

/*
 * Ends a pause, and releases what the brake has parked, frozen or suspended, and nothing else.
 * After an error, call it again later.
 */
int sensor_release_brake(struct sensor *sensor, uint32_t slot);

/* Returns at once, and OBSERVED_PAGED_OUT follows. */
void sensor_page_out(struct sensor *sensor, uint32_t slot, bool has_swap_limit);

/* From now on the attempt has no kill line, which would fail it for good. */
void sensor_note_irreversible(struct sensor *sensor, uint32_t slot);

/* Continues a job that has been suspended for a look, and finishes the calls that this has cut. */
void sensor_continue(struct sensor *sensor, uint32_t slot);

/* The caller has frozen or suspended the whole job, which may have interrupted its system calls. */
void sensor_suspect_failure(struct sensor *sensor, uint32_t slot);

/* How often each brake has been used. */
struct brake_counts {
	uint64_t parks, freezes, suspensions;
};

struct brake_counts sensor_brake_counts(const struct sensor *sensor);

/*
 * A job's limit can lie a little below the brake's line, so a stop may find no thread parked. This
 * then parks the running threads of the process that grew last.
 */
void sensor_park_grower(struct sensor *sensor, uint32_t slot);

/* Valid after sensor_start(). */
struct parking *sensor_parking(const struct sensor *sensor);

/* The brake that is tried first on this host: "parking", "freezer" or "none". */
const char *sensor_brake_name(const struct sensor *sensor);

/* Asks for an exact measurement of one job, or of all jobs if `job` is 0. It does not wait. */
void sensor_request(struct sensor *sensor, uint64_t job);

struct sensor_losses {
	uint64_t samples, alarms, signals, processes;
};

struct sensor_losses sensor_losses(const struct sensor *sensor);
