/*
 * What a report needs of a run, gathered from the records that a trace would hold. It does no I/O
 * and reads no clock, and its memory depends only on the number of slots.
 */
#pragma once

#include "runner/job_map.h"
#include "runner/output/profile.h"

#define RUN_STATS_STEPS 24
#define RUN_STATS_PAUSES 8
#define RUN_STATS_SPANS 16

/* Why no more jobs run at some moment. */
enum bottleneck {
	BOTTLENECK_NONE,
	BOTTLENECK_SLOTS, /* all are taken, and more jobs wait */
	BOTTLENECK_BUDGET,
	BOTTLENECK_PRESSURE,
	BOTTLENECK_OTHERS,
	BOTTLENECK_ALONE,
	BOTTLENECK_PACING,
	BOTTLENECK_INPUT, /* or the reader of the output */
	BOTTLENECK_TAIL,
	BOTTLENECK_SUSPEND,
	BOTTLENECKS,
};

/* As the journal and JSON have them. Ends with NULL. */
extern const char *const bottleneck_names[BOTTLENECKS + 1];

struct bottleneck_time {
	uint64_t wall_ns;
	uint64_t underused_ns; /* the part of that with at most half of the slots, or CPUs, at work
				*/
	uint64_t idle_ns;      /* summed over the slots that had no running job */
};

/* A stretch of the run, from the end of the one before. Times count from the run's start. */
struct span {
	uint64_t until_ns;
	uint64_t peak_bytes;
	uint64_t budget_bytes;	    /* at its lowest */
	uint64_t running_ns;	    /* summed over the jobs */
	enum bottleneck bottleneck; /* the one that lasted longest */
};

/* What is new for the journal: some spans, and the totals so far. */
struct stats_flush {
	struct span spans[RUN_STATS_SPANS];
	size_t span_count;
	struct bottleneck_time bottleneck_times[BOTTLENECKS];
};

struct interval {
	uint64_t from_ns, until_ns;
};

/* How one attempt went. */
struct attempt_stats {
	struct interval time;
	uint64_t cap_bytes; /* --grow may have raised it */
	struct profile profile;
	struct profile_recorder recorder;
	struct interval pauses[RUN_STATS_PAUSES]; /* the longest ones */
	size_t pause_count;
	uint64_t paused_ns; /* when the present pause began, or 0 */
};

/* How the run stands after a record. */
struct run_status {
	const struct policy_totals *totals;
	uint64_t budget_bytes;
	bool more_input;
};

struct run_stats {
	uint64_t cpus; /* the caller sets this */

	uint64_t slots, budget_bytes;
	uint64_t now_ns, span_from_ns, flush_from_ns;
	uint64_t running;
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

/* Ends the job's attempt_stats, and hands it over. NULL if there was no memory for one. */
struct attempt_stats *run_stats_end_attempt(struct run_stats *run_stats, const struct action *end,
					    uint64_t now_ns);

/* Fills in a flush if one is due, and says so. The last one is always due. */
bool run_stats_take_flush(struct run_stats *run_stats, bool last, struct stats_flush *flush);

void run_stats_free(struct run_stats *run_stats);
void attempt_stats_free(void *attempt_stats);
