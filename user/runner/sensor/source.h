/*
 * What the two sensors share. Both keep the same ledger, hw_total and hw_jobs. BPF adds growth to
 * it as it happens; with polling it moves only when a job is measured.
 */
#pragma once

#include <linux/types.h>

#include "runner/sensor/sensor.h"
#include "runner_abi.h"

/* The other side writes the ledger at any time. */
#define LEDGER_READ(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define LEDGER_WRITE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

/* User space's own notes on a slot. */
struct watch {
	pid_t reaper;
	uint64_t job;	      /* 0 while the slot is free */
	int cgroup_fd;	      /* or -1 */
	uint64_t usage_bytes; /* as last observed */
	uint64_t file_bytes;
	uint64_t shmem_bytes, suspect_bytes; /* see shmem.c */
	uint64_t measured_shmem_bytes;	     /* the first, as it stood at the last measurement */
	int64_t unseen_bytes;		     /* what measurements have added to the ledger */
	uint64_t oom_kills;
	uint64_t lazy_count; /* the host's, when the job was last known to have no such pages */
	uint64_t measured_ns;
	/* a costly measurement is not repeated before this, unless asked for */
	uint64_t rest_until_ns;
	/* the ledger's counts, as far as they have been observed */
	uint32_t changes, brakes, kills;
	bool has_lazy_pages;
	bool wanted; /* exactly, in the next round */
};

struct source {
	const char *name;
	int (*open)(struct sensor *sensor); /* provides the ledger */
	int (*start)(struct sensor *sensor, sd_event *loop);
	void (*close)(struct sensor *sensor);
	int (*adopt)(struct sensor *sensor, uint32_t slot, pid_t reaper, bool adopted);
	int (*lift_brake)(struct sensor *sensor, uint32_t slot);
	/* These two are NULL if it has no hooks. After an error, the first may be called again. */
	int (*hook_allocations)(struct sensor *sensor);
	void (*for_each_hook)(const struct sensor *sensor, sensor_hook_visitor *visit,
			      void *context);
	/*
	 * How soon to measure again, given the last round's growth. UINT64_MAX for the next poll.
	 */
	uint64_t (*interval_ns)(const struct sensor *sensor, uint64_t grown_bytes);
};

struct sensor {
	struct sensor_config config;
	const struct source *source;
	void *source_state;
	const char *fallback_reason;

	struct hw_total *total;
	struct hw_job *jobs;

	sensor_observer *observer;
	void *context;
	sd_event_source *timer, *request, *events;
	enum cause shortage; /* what the requested round is for, if not for a job */
	uint64_t host_shmem_bytes;
	uint64_t lazy_count;	   /* see usage_read_lazy_count() */
	const char *pressure_path; /* or NULL */
	uint64_t poll_due_ns;
	uint64_t round_due_ns;
	uint64_t available_bytes, most_available_bytes;
	bool sees_allocations; /* see reach.c */

	struct watch watches[];
};

extern const struct source source_bpf, source_poll;

/* The slots that have an attempt. */
#define for_each_watch(it, sensor)                                         \
	for (struct watch *it = watch_next(sensor, (sensor)->watches); it; \
	     it = watch_next(sensor, it + 1))

static inline uint32_t watch_slot(const struct sensor *sensor, const struct watch *watch)
{
	return (uint32_t)(watch - sensor->watches);
}

static inline struct watch *watch_next(const struct sensor *sensor, struct watch *watch)
{
	while (watch_slot(sensor, watch) < sensor->config.slots && !watch->job)
		watch++;
	return watch_slot(sensor, watch) < sensor->config.slots ? watch : NULL;
}

/* round.c */
int round_start(struct sensor *sensor, sd_event *loop);
void round_hasten(struct sensor *sensor);
void round_request(struct sensor *sensor, enum cause shortage);
void round_report_kills(struct sensor *sensor, struct watch *watch, struct cgroup_oom oom);

/* reach.c. The first turns the hooks on, and the second does so if it is time. */
void lazy_attach_now(struct sensor *sensor);
void lazy_attach_if_needed(struct sensor *sensor);

/* events.c */
int cgroup_events_start(struct sensor *sensor, sd_event *loop);

/* shmem.c. ended is an attempt that has just ended, or NULL. */
void shmem_estimate(struct sensor *sensor, struct watch *ended);
bool shmem_has_moved(const struct watch *watch);
bool shmem_is_in_play(struct sensor *sensor);

/* ledger.c */
uint64_t ledger_usage_bytes(const struct hw_job *job);
int64_t ledger_room_bytes(const struct sensor *sensor, uint32_t slot);
int64_t ledger_correct(struct sensor *sensor, uint32_t slot, int64_t before_bytes,
		       uint64_t measured_bytes);
uint64_t ledger_collect_peak(__s64 *peak_bytes, int64_t correction_bytes);
void ledger_clear(struct sensor *sensor, uint32_t slot);
void ledger_answer(struct sensor *sensor, uint32_t slot);
