/*
 * Collects the statistics for a report from the run's observations and actions. It reads no clock,
 * and its memory use depends only on the number of slots.
 */
#pragma once

#include "brake/stack_sample.h"
#include "engine/job_map.h"
#include "engine/profile.h"

#define RUN_STATS_STEPS 24
#define RUN_STATS_PAUSES 8
#define RUN_STATS_SPANS 16

/* What keeps more jobs from running at a given moment. */
enum bottleneck {
	BOTTLENECK_NONE,
	BOTTLENECK_SLOTS, /* all slots are busy, and jobs are waiting */
	BOTTLENECK_BUDGET,
	BOTTLENECK_PRESSURE,
	BOTTLENECK_OTHERS,
	BOTTLENECK_ALONE,
	BOTTLENECK_PACING,
	BOTTLENECK_INPUT, /* slow input, or a slow reader of the output */
	BOTTLENECK_TAIL,
	BOTTLENECK_SUSPEND,
	BOTTLENECK_PAGED_OUT,
	BOTTLENECKS,
};

/* The names used in the journal and in JSON. The list ends with NULL. */
extern const char *const bottleneck_names[BOTTLENECKS + 1];

struct bottleneck_time {
	uint64_t wall_ns;
	uint64_t underused_ns; /* time with at most half of the slots, or CPUs, in use */
	uint64_t idle_ns;      /* summed over the slots that had no running job */
};

/*
 * A period of the run, which starts where the previous span ends. Times count from the run's start.
 */
struct span {
	uint64_t until_ns;
	uint64_t peak_bytes;
	uint64_t budget_bytes;	    /* the lowest in this period */
	uint64_t running_ns;	    /* summed over the jobs */
	enum bottleneck bottleneck; /* the one that lasted longest */
};

/* The next write to the journal: the new spans, and the totals so far. */
struct stats_flush {
	struct span spans[RUN_STATS_SPANS];
	size_t span_count;
	struct bottleneck_time bottleneck_times[BOTTLENECKS];
};

struct interval {
	uint64_t from_ns, until_ns;
};

/* The timing and usage of one attempt. */
struct attempt_stats {
	struct interval time;
	uint64_t cap_bytes; /* --grow may have raised it */
	struct profile profile;
	struct profile_recorder recorder;
	struct interval pauses[RUN_STATS_PAUSES]; /* the longest ones */
	size_t pause_count;
	uint64_t paused_ns;	      /* when the current pause began, or 0 */
	struct stack_sampler sampler; /* the engine starts it if the job ends for its size */
};

/* The state of the run after a record. */
struct run_status {
	const struct policy_totals *totals;
	const struct policy_config *settings;
	uint64_t budget_bytes; /* as much of it as there is room for */
	bool more_input;
};

struct run_stats {
	uint64_t cpus; /* the caller sets this */

	uint64_t now_ns, span_from_ns, flush_from_ns;
	uint64_t running, slots; /* since the last record */
	enum bottleneck bottleneck;
	enum reason hold, pause;
	bool suspended, ending;

	struct job_map attempts;
	struct span span;
	uint64_t span_bottleneck_ns[BOTTLENECKS];
	struct stats_flush flush;
};

void run_stats_note(struct run_stats *run_stats, const struct record *record,
		    const struct run_status *status);

/*
 * Completes the attempt's statistics, which the caller then owns. NULL if they could not be
 * allocated.
 */
struct attempt_stats *run_stats_end_attempt(struct run_stats *run_stats, const struct action *end,
					    uint64_t now_ns);

/*
 * If a flush is due, fills it in and returns true. With last set, it does not wait for
 * FLUSH_MIN_NS.
 */
bool run_stats_take_flush(struct run_stats *run_stats, bool last, struct stats_flush *flush);

void run_stats_free(struct run_stats *run_stats);
void attempt_stats_free(void *attempt_stats);
