/*
 * What the files of the runner's sensor share. There are two sources, BPF and polling, and both
 * keep the same ledger: hw_total and hw_jobs. BPF adds growth to it as that happens. The poll
 * source adds the growth that it finds at each round. With either, measurements then correct the
 * ledger.
 */
#pragma once

#include <linux/types.h>
#include <stdatomic.h>

#include "base/worker.h"
#include "brake/parking.h"
#include "brake/resume.h"
#include "engine/sensor/sensor.h"
#include "host/tick.h"
#include "host/tmpfs.h"
#include "runner_abi.h"

/* BPF may write the ledger at any time. */
#define LEDGER_READ(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define LEDGER_WRITE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)
#define LEDGER_TAKE(field) __atomic_exchange_n(&(field), 0, __ATOMIC_SEQ_CST)

#define EVENT_BIT(event) (1U << (event))

/* See shmem.c. */
struct shmem_estimate {
	struct tmpfs_files files;
	uint64_t written_bytes, host_risen_bytes;
	struct walk *listing; /* of the job's mappings, under way or finished */
	bool wants_listing;
	uint64_t rest_until_ns;
	/*
	 * How far the host's Shmem has fallen since the start of that listing, and of the one in
	 * use.
	 */
	uint64_t listing_fallen_bytes, fallen_bytes;
	uint64_t bytes;
	uint64_t measured_bytes; /* `bytes` at the last measurement */
};

/* See measure.c. */
struct measure_state {
	struct usage_scan scan;
	struct usage quick;	     /* from the scan or the cgroup */
	bool quick_is_fresh;	     /* it was read in this round */
	bool scan_is_new;	     /* it has not been searched for units yet */
	uint64_t scan_rest_until_ns; /* a build tool's tree can have thousands of processes */
	struct walk *walk;	     /* under way, or finished and not yet used */
	uint64_t host_lazy_bytes; /* the host's count when the job last had no lazily freed pages */
	uint64_t lazy_bytes;	  /* at the last measurement */
	bool keeps_lazy_pages;	  /* they cannot be discarded */
	bool may_lock_files;	  /* for a job with a cgroup, as of locks_checked_ns */
	uint64_t locks_checked_ns;
	uint64_t overstated_bytes; /* the most that one process's RSS was above its usage */
	uint64_t measured_ns, measured_bytes;
	uint64_t rest_until_ns; /* a costly measurement is repeated before this only on request */
};

/* See brake.c. */
struct brake_state {
	bool is_on; /* and the policy has not been told yet */
	bool frozen;
	bool unpausable, failure_is_suspect, disturbed; /* as in struct observation */
	uint32_t brakes;				/* hw_job.brakes when it was last read */
	uint32_t released_brakes;			/* the same at the last release */
};

/* See poll.c. */
struct poll_state {
	uint64_t quick_bytes;  /* the figure whose change was last added to the ledger */
	int64_t checked_bytes; /* the ledger when growth was last checked against the lines */
	int64_t braked_bytes;  /* the ledger when the brake came on, or 0 */
};

/* See fault_hooks.c. */
struct hooks_state {
	struct tick_limits limits;
	uint64_t needed_ns; /* when they were last needed */
};

/* See loading.c. */
struct loading_state {
	struct work work;
	struct sensor *sensor;
	struct worker *worker; /* from the start of the load until its result is taken */
	sd_event_source *done;
	int err;
};

/* See paging.c. */
struct paging_state {
	struct paging_work *work; /* under way, or finished and not yet reported */
	uint64_t leaving_bytes;	  /* the job's usage when that began */
	uint64_t swapped_bytes;	  /* of what has been paged out, the part that has not come back */
	double kept_part;	  /* of those bytes, what zram or zswap takes to store them */
};

/* See spawners.c. */
struct spawners_state {
	uint64_t
		since_ns; /* by CLOCK_BOOTTIME: a child from then on is new. 0 while none is held */
	uint64_t rest_until_ns;
	struct process_list suspended;
};

/* What the sensor knows of the attempt in one slot, besides the ledger. */
struct watch {
	pid_t reaper;	      /* for a unit, the root's */
	struct process unit;  /* its pid is 0 for any other job */
	uint64_t job;	      /* 0 while the slot is free */
	int cgroup_fd;	      /* or -1 */
	uint64_t usage_bytes; /* as last observed */
	uint64_t oom_kills;
	uint32_t changes, kills; /* hw_job's counts when they were last read */
	bool wanted;		 /* the policy waits for an exact measurement */
	uint64_t files_bytes;	 /* of a unit: see unit_files.c */
	bool is_due;		 /* its usage has changed in a way that the ledger does not show */
	struct activity_spin spin;
	bool is_root;
	bool began_unwatched;  /* before the programs had loaded */
	bool maps_pages_twice; /* so RSS, and with it the ledger, overstates its growth */
	struct measure_state measure;
	struct shmem_estimate shmem;
	struct brake_state brake;
	struct poll_state poll;
	struct paging_state paging;
};

/* A member that a source has no use for is NULL. */
struct source {
	const char *name;
	int (*open)(struct sensor *sensor); /* provides the ledger */
	int (*start)(struct sensor *sensor, sd_event *loop);
	void (*close)(struct sensor *sensor);
	void (*detach)(struct sensor *sensor); /* stops writing to the ledger, which stays valid */
	void (*adopt)(struct sensor *sensor, uint32_t slot, pid_t reaper, bool adopted);
	void (*adopt_unit)(struct sensor *sensor, uint32_t slot, pid_t pid, bool adopted);
	/* Adds a job's growth to the ledger, and brakes the job if that is past a line. */
	void (*track)(struct sensor *sensor, struct watch *watch);
	/* Forgets which of a job's processes were braked, and resumes those that had SIGSTOP. */
	int (*release)(struct sensor *sensor, uint32_t slot);
	/* After an error it may be called again. */
	int (*set_fault_hooks)(struct sensor *sensor, bool attached);
	/* Adds the RSS that the tick has missed to the ledger. */
	void (*catch_up)(struct sensor *sensor);
	void (*for_each_tracepoint)(const struct sensor *sensor, sensor_tracepoint_visitor *visit,
				    void *context);
	/*
	 * How soon to track again, given the last round's growth. UINT64_MAX means at the next
	 * poll.
	 */
	uint64_t (*interval_ns)(const struct sensor *sensor, uint64_t grown_bytes);
};

struct sensor {
	struct sensor_config config;
	const struct source *source;
	const struct source *first_source; /* it owns the ledger, even after sensor_fall_back() */
	void *source_state;
	bool is_loading; /* BPF has its maps, but no programs yet */
	const struct bpf_refusal *refusal;
	struct hw_total *total;
	struct hw_job *jobs;

	sensor_observer *observer;
	void *context;
	sd_event_source *timer, *request, *cgroup_events, *parking_news;
	bool is_asked;	     /* the policy waits for the answer to sensor_request() */
	enum cause shortage; /* why a round has been requested, unless it was for a job */

	struct parking *parking;
	int park_ring_fd; /* hw_parks, or -1 */
	/* for each slot and for the spawners, a bit for each parking_event not yet handled */
	atomic_uint *parking_events;
	struct resumer resumer;
	struct brake_counts counts;
	struct walkers *walkers;
	struct worker *pager; /* NULL until it is needed */
	sd_event_source *paged;
	struct sensor_family *family; /* NULL in a run without a root */
	struct watch *root;	      /* while it has an attempt */
	sensor_unit_finder *unit_finder;
	int64_t unit_bytes;
	uint64_t unit_files_rest_until_ns;
	struct spawners_state spawners;
	uint32_t used_slots; /* later ones have never had an attempt */

	uint64_t host_shmem_bytes, host_lazy_bytes, host_locked_bytes;
	bool host_lazy_is_fresh, cgroups_are_flushed; /* in this round */
	const char *pressure_path;		      /* or NULL */
	uint64_t poll_due_ns, round_due_ns;
	struct memory_reading host;
	int64_t peak_correction_bytes; /* since the total's peak was last collected */
	struct hooks_state hooks;
	struct loading_state loading;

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

static inline struct hw_job *watch_job(const struct sensor *sensor, const struct watch *watch)
{
	return &sensor->jobs[watch_slot(sensor, watch)];
}

static inline struct watch *watch_next(const struct sensor *sensor, struct watch *watch)
{
	while (watch_slot(sensor, watch) < sensor->used_slots && !watch->job)
		watch++;

	return watch_slot(sensor, watch) < sensor->used_slots ? watch : NULL;
}

static inline bool sensor_bpf_is_watching(const struct sensor *sensor)
{
	return sensor_has_bpf(sensor) && !sensor->is_loading;
}

/* bpf.c: what its `open` has left, if that set is_loading. */
/* This is slow, and any thread may call it. */
int source_bpf_load(struct sensor *sensor);
int source_bpf_attach(struct sensor *sensor);

/* sensor.c */
int watch_list_processes(const struct sensor *sensor, const struct watch *watch,
			 struct process_list *list);
/* Replaces BPF with polling for the rest of the run, because a call to BPF has failed with err. */
void sensor_fall_back(struct sensor *sensor, int err);
/* Sends SIGCONT to all of a job's processes, if it is not known which ones BPF has suspended. */
int sensor_resume_unnoted(struct sensor *sensor, uint32_t slot);

/* round.c */
int round_start(struct sensor *sensor, sd_event *loop);
void round_reschedule(struct sensor *sensor);
void round_request(struct sensor *sensor, enum cause shortage);
void round_report_kills(struct sensor *sensor, struct watch *watch, struct cgroup_oom oom);
void round_report_sample(struct sensor *sensor, struct watch *watch);

/* measure.c */
struct measurement {
	struct usage usage;
	int64_t before_bytes; /* the ledger when the measurement began */
};

/* A root is scanned only so often, and meanwhile this leaves usage as it is. */
int measure_scan(struct sensor *sensor, struct watch *watch, struct usage *usage);
int measure_quickly(struct sensor *sensor, struct watch *watch);
/* Returns -EINPROGRESS while it waits for a walk. A round is requested when that has finished. */
int measure_job(struct sensor *sensor, struct watch *watch, bool exact, struct measurement *result);
/*
 * Call when a result has been used. Until then, measure_job() gives a finished walk's result again.
 */
void measure_consume(struct watch *watch, const struct usage *usage);

/* Whether the quick figure, if it is from RSS, may be too far off to be reported. */
bool measure_always_walks(const struct watch *watch);

bool measure_has_result(const struct watch *watch);
bool measure_watches_lazy_pages(const struct sensor *sensor, const struct watch *watch);
uint64_t measure_lazy_in_ledger_bytes(const struct watch *watch);
/* Call at each poll. If memory has been locked or unlocked on the host, every job is due. */
void measure_review_locks(struct sensor *sensor);
/* Drops a walk whose result would be out of date, and makes the job due. */
void measure_restart(struct watch *watch);
void measure_free(struct watch *watch);

/* brake.c */
int brake_start(struct sensor *sensor, sd_event *loop);
/* The parking thread skips each thread that is asleep, unless even_if_asleep is set. */
void brake_park_process(struct sensor *sensor, const struct process *process,
			struct parking_target target);
void brake_collect(struct sensor *sensor, struct watch *watch);
void brake_describe(const struct watch *watch, struct observation *seen);

/* units.c */
void units_note_large(struct sensor *sensor, pid_t pid);
void units_find_by_scan(struct sensor *sensor);
uint64_t units_ledger_bytes(struct sensor *sensor);

/* unit_files.c */
void unit_files_review(struct sensor *sensor);
/* Corrects a usage that has all the root's files, or none of a unit's. */
void unit_files_move(struct sensor *sensor, const struct watch *watch, struct usage *usage);

/* paging.c */
void paging_note_usage(const struct sensor *sensor, struct watch *watch);
uint64_t paging_kept_bytes(const struct watch *watch);
uint64_t paging_unreported_bytes(const struct watch *watch);
uint64_t paging_away_bytes(const struct watch *watch);
uint64_t paging_cached_bytes(struct sensor *sensor, const struct memory_reading *host);
void paging_cancel(struct watch *watch);
void paging_free(struct watch *watch);
void paging_close(struct sensor *sensor);

/* spawners.c */
void spawners_review(struct sensor *sensor);

/* loading.c */
/* Waits until BPF has loaded, and attaches it. */
void loading_finish(struct sensor *sensor);
/* Returns false if the load is still under way. Its thread then uses the sensor until exit(). */
bool loading_close(struct sensor *sensor);

/* fault_hooks.c */
void fault_hooks_open(struct sensor *sensor);
void fault_hooks_attach(struct sensor *sensor);
/* Attaches them if a total is near its line, or this job is. watch may be NULL. */
void fault_hooks_check(struct sensor *sensor, const struct watch *watch);
/* The same for every job. This also detaches them when they are no longer needed. */
void fault_hooks_review(struct sensor *sensor);
/* Call before measuring. */
void fault_hooks_catch_up(struct sensor *sensor);

/* cgroup_events.c */
int cgroup_events_start(struct sensor *sensor, sd_event *loop);

/* shmem.c */
void shmem_estimate(struct sensor *sensor);
uint64_t shmem_left_bytes(struct sensor *sensor, struct watch *ended);
bool shmem_has_moved(const struct watch *watch);
bool shmem_is_relevant(struct sensor *sensor);
void shmem_free(struct watch *watch);

/* ledger.c */
uint64_t ledger_usage_bytes(const struct hw_job *job);
int64_t ledger_room_bytes(const struct sensor *sensor, uint32_t slot);
void ledger_add(struct sensor *sensor, uint32_t slot, int64_t bytes);
int64_t ledger_correct(struct sensor *sensor, uint32_t slot, int64_t before_bytes,
		       uint64_t measured_bytes);
uint64_t ledger_collect_peak(__s64 *peak_bytes, int64_t correction_bytes);
void ledger_recount_followers(struct sensor *sensor);
void ledger_discard_total_peak(struct sensor *sensor);
void ledger_clear(struct sensor *sensor, uint32_t slot);
void ledger_reset_gross(struct sensor *sensor, uint32_t slot);
