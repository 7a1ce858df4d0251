/*
 * A build's journal, for `report` and for the next build in the same folder, which admits each step
 * by its peak. A build never fails for its journal: after an error it goes on without one. The same
 * thread writes --joblog.
 */
#pragma once

#include "base/worker.h"
#include "engine/policy/sizing.h"
#include "state/joblog.h"
#include "state/state.h"

struct step_record {
	struct step_record *next;
	char *name;
	uint64_t key;
	struct observation submit;
	uint32_t slot;
	uint64_t started_at_ns; /* since 1970 */
	struct action end;
	struct attempt_stats *stats;
	int stderr_fd; /* what the attempt has printed, or -1 */
};

struct step_history {
	struct state state;
	struct history peaks;
	struct joblog joblog; /* the caller opens it */
	struct worker *worker;
	struct step_record *unsent, *last_unsent; /* attempts since the last flush */
	/* The worker sets these. */
	bool has_failed;
	int joblog_err;
	uint64_t attempts;
	uint64_t last_failure_ns, last_ready_ns; /* since the run began, or 0 */
};

#define STEP_HISTORY_NONE                            \
	{                                            \
		.state.lock_fd = -1, .joblog.fd = -1 \
	}

/* How the build has ended. */
struct step_ending {
	struct step_record tool; /* the build's command */
	struct needs needs;
	int exit_status;
	bool was_cancelled;
};

/*
 * Opens the journal and reads the peaks. folder is --state, or NULL. Call it before the runner
 * forks, and the next one after.
 */
void step_history_open(struct step_history *history, const char *folder, char *const *argv,
		       const struct run_info *info);
int step_history_start(struct step_history *history);

/* The step's peak in an earlier build, or 0. */
uint64_t step_history_peak_bytes(const struct step_history *history, uint64_t key);

/* Copies the record and its name, and takes its stats and descriptor. The next flush writes it. */
void step_history_add(struct step_history *history, const struct step_record *record);
void step_history_flush(struct step_history *history, const struct stats_flush *stats);

/* Writes what is left, and closes the files. Returns an error of the joblog, which is logged. */
int step_history_finish(struct step_history *history, const struct step_ending *ending);
