/*
 * The report on a batch, which is a command's newest run and the runs that it resumed, in all
 * shards. load.c reads the runs, and stats.c, compare.c, whatif.c and diagnose.c analyse them.
 * plain.c, markdown.c, json.c and page.c print the result.
 */
#pragma once

#include "engine/policy_config.h"
#include "engine/summary.h"
#include "report/fit.h"
#include "report/past.h"
#include "report/phrase.h"
#include "report/table.h"

#define REPORT_MAX_WHATIFS 5
#define REPORT_MACHINE_SIZES 4
#define REPORT_MAX_MACHINES ((size_t)4 * REPORT_MACHINE_SIZES)
#define REPORT_MAX_FINDINGS (BOTTLENECKS + 5)

#define for_each_run(it, runs) \
	for (const struct past_run *it = (runs)->all; it < (runs)->all + (runs)->count; it++)
#define for_each_attempt(it, run)                             \
	for (const struct past_attempt *it = (run)->attempts; \
	     it < (run)->attempts + (run)->attempt_count; it++)

/* A batch has the highest state that any of its shards has. */
enum batch_state {
	BATCH_EMPTY,
	BATCH_FINISHED,
	BATCH_PARTIAL, /* some shard has not started */
	BATCH_INTERRUPTED,
	BATCH_RUNNING,
};

enum predictor {
	PREDICTOR_PEAK,
	PREDICTOR_INPUT,
	PREDICTOR_ITEMS,
	PREDICTORS,
};

/* Sums over a set of attempts. */
struct attempt_sums {
	uint64_t attempts, items, duration_ns, cpu_ns;
	uint64_t peak_bytes; /* the highest */
};

struct report_stats {
	struct summary summary;
	bool is_build; /* its unfinished jobs count as queued */
	bool total_is_unknown;
	uint64_t shards; /* how many have started; 1 without --shard */
	uint64_t run_ns; /* of all runs together */
	uint64_t underused_ns;
	struct bottleneck_time bottleneck_times[BOTTLENECKS];
	struct attempt_sums done, done_after_split, stopped_at_cap, stopped_otherwise;
	uint64_t failed_at_cap;
	uint64_t cap_bytes;	 /* the lowest cap that stopped a job, or else the lowest cap */
	uint64_t reserved_bytes; /* the largest reservation of any job */
	struct fit fits[PREDICTORS];
	const struct past_attempt **hungriest; /* every job that is over, highest peak first */
	size_t hungriest_count;
};

enum change {
	CHANGE_NOTHING,
	CHANGE_BUDGET,
	CHANGE_JOBS,
	CHANGE_NO_CAP,
	CHANGE_LONGEST_FIRST,
	CHANGE_MACHINE,
};

struct whatif {
	enum change change;
	uint64_t value;		     /* bytes of budget, or jobs */
	uint64_t cpus, memory_bytes; /* of a machine */
	uint64_t wall_ns;
	const char *caveat; /* or NULL */
};

struct finding {
	const char *cause, *flag;
	uint64_t lost_jobs; /* ranks above any cost in time */
	uint64_t cost_ns;   /* wall time, averaged over the shards */
	struct phrase description, advice;
};

struct growth {
	const char *name;
	uint64_t before_bytes, peak_bytes;
	double percent;
	bool was_cut; /* so it needs more than its peak */
	bool is_new;  /* so before_bytes is the peak of the hungriest earlier job */
};

struct comparison {
	struct growth *all; /* most bytes first. NULL without --compare */
	size_t count, past_limit;
};

struct report {
	struct past_runs runs;	 /* by shard, and then oldest first */
	struct past_runs others; /* the newest run of each other command */

	enum batch_state state;
	const struct past_run *longest_run; /* supplies the settings. NULL if there is no run */
	struct report_stats stats;
	struct whatif whatifs[REPORT_MAX_WHATIFS];
	struct finding findings[REPORT_MAX_FINDINGS];
	struct whatif machines[REPORT_MAX_MACHINES]; /* by CPUs, and then by memory */
	size_t whatif_count, finding_count, machine_count;
	struct comparison comparison;
};

/*
 * Call these in order. key picks a command by the start of its journal's name. If key is NULL, the
 * command that started last is picked. folder is --state, or NULL for the working folder's own
 * state and that of its builds. Errors are logged.
 */
int report_load(struct report *report, const char *folder, const char *key);
int report_compute_stats(struct report *report);
int report_compare(struct report *report, const char *path, double max_percent); /* optional */
int report_simulate(struct report *report);
void report_diagnose(struct report *report);
void report_free(struct report *report);

/* stats.c */
enum batch_state report_run_state(const struct past_run *run);
struct policy_totals report_run_totals(const struct past_run *run);

/*
 * The mean time of an item, in jobs that followed a split or in the other jobs. 0 if there are no
 * such jobs.
 */
uint64_t report_item_ns(const struct report_stats *stats, bool after_split);
/* Returns UINT64_MAX if the attempt has no value for this predictor. */
uint64_t report_predictor_value(const struct past_attempt *attempt, enum predictor predictor);
bool report_ends_shard(const struct report *report, const struct past_run *run);

/* These fail only when out of memory. The caller checks the stream for errors. */
int report_write_text(const struct report *report, FILE *out);
int report_write_markdown(const struct report *report, FILE *out);
int report_write_json(const struct report *report, FILE *out);
int report_write_html(const struct report *report, FILE *out);
int report_write_memory_tables(const struct report *report, enum table_style style, FILE *out);

static inline double report_ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}
