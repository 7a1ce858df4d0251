/*
 * Decides whether a process may be started again, and what must be undone for that. Nobody has
 * watched it from its start, so this goes by what /proc shows now, and refuses when in doubt.
 *
 * A compiler is trusted to touch only what its arguments name, and never to change its folder or
 * its limits in a way that matters. A program that only --step names is not: it must have written
 * nothing, started nothing, and be where its parent has put it.
 */
#pragma once

#include "base/clock.h"
#include "host/exec_image.h"
#include "host/process.h"
#include "rules/rewindable.h"

struct descriptor_change {
	int number;
	bool closes_on_exec;
};

struct rewind_plan {
	/* What the checks go by */
	int process_fd, parent_fd;
	struct process process;
	enum rewindable_kind kind; /* unknown if only --step names the program */
	uint64_t began_ns;	   /* since 1970, and never too late */
	bool has_jobserver;

	/* What to do */
	struct exec_image image; /* without the words that the kernel adds for a script */
	struct descriptor_change *changes;
	size_t change_count;
	struct strings leftovers; /* files to remove once the exec has succeeded */
};

/* Whether a path matches a --step pattern, by the same rule as in the loader's hook. */
bool rewind_plan_matches(const struct strings *patterns, const char *path);

/*
 * Returns NULL, or the words that complete "it has ...". The plan holds only if every thread is
 * stopped. Free it in either case.
 */
const char *rewind_plan_make(int proc_fd, const struct process *process,
			     const struct strings *patterns, struct rewind_plan *plan);
void rewind_plan_free(struct rewind_plan *plan);

static inline bool rewind_plan_saw_change(const struct rewind_plan *plan, const struct stat *file)
{
	return clock_timespec_ns(file->st_ctim) >= plan->began_ns;
}

/* The parts of rewind_plan_make(), each in a file of its own. */
const char *rewind_check_state(const struct rewind_plan *plan);
const char *rewind_check_descriptors(struct rewind_plan *plan);
const char *rewind_check_work(const struct rewind_plan *plan, char *const *argv);

#define REWIND_HIDDEN "state that highwater may not read"
