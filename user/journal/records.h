/*
 * The rows of the journal as plain records. Names of reasons and bottlenecks, the settings and the
 * request are text that only the caller interprets. The caller also defines the layout of each
 * blob.
 */
#pragma once

#include "base/util.h"

struct journal_blob {
	const void *data;
	size_t size;
};

/* How a run has ended whose jobs were started by one command. All zeros for any other run. */
struct journal_outcome {
	bool is_known; /* only read */
	uint64_t exit_status;
	uint64_t min_budget_bytes, full_speed_budget_bytes;
	uint64_t root_bytes, root_cpu_ns; /* of that command, without its jobs */
};

/* One run of a command. */
struct journal_run {
	const char *command;
	const char *settings;
	uint64_t cpus;	/* how many the run may use */
	uint64_t items; /* including those that it skips. UINT64_MAX if not known */
	bool resumed;	/* only written */

	/* The journal sets these itself, so they are only read. */
	uint64_t id;
	const char *host;
	uint64_t started_at_ns; /* since 1970 */
	bool ended;
	bool cut_short; /* some item of the input was never run to its end */
	struct journal_outcome outcome;
};

/* One attempt of a job, once it has ended. */
struct journal_attempt {
	const char *name, *reason, *request;
	uint64_t position; /* of the job's first item, among the items that the run takes */
	uint64_t items, slot;
	uint64_t from_ns, until_ns; /* since the start of the run */
	uint64_t duration_ns;	    /* without pauses */
	uint64_t cpu_ns, peak_bytes, cap_bytes;
	uint64_t input_bytes; /* UINT64_MAX if the items name no file */
	bool last;	      /* the job will not run again */
	bool after_split;
	struct journal_blob steps, pauses;

	/* These are only written. */
	uint64_t job, attempt;
	uint64_t started_at_ns; /* since 1970 */
	uint64_t status;
	const char *output, *tag; /* or NULL */
};

/* The latest result of one item. */
struct journal_item {
	uint64_t key;
	struct journal_blob text;
	bool done;
	uint64_t duration_ns, peak_bytes;
	const char *path, *real_path; /* of its published output, or NULL */
};

/* A job that has ended without success. It is removed when a later run resumes its item. */
struct journal_failure {
	uint64_t key; /* of its first item. Only written */
	uint64_t number;
	const char *name, *command, *reason;
	struct journal_blob items; /* each column, with a NUL between them */
	uint64_t status;
	const char *problem; /* why highwater itself has failed the job, or NULL */
	uint64_t duration_ns, peak_bytes, cap_bytes;
	struct journal_blob stderr_tail;
	const char *stack; /* or NULL. A journal that has one can be read only by its owner */
};

/* A period of a run, which starts where the previous span ends. */
struct journal_span {
	uint64_t until_ns, peak_bytes, budget_bytes, running_ns;
	const char *bottleneck;
};

/* How long one bottleneck has limited a run so far. */
struct journal_bottleneck {
	const char *name;
	uint64_t wall_ns, underused_ns, idle_ns;
};
