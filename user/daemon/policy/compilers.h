/*
 * The compilers that the daemon follows while it requeues them, in the order of their turns. The
 * sensor keeps this list, and the policy sees its summary.
 */
#pragma once

#include "daemon/policy/records.h"

#define COMPILERS_MAX 1024

enum compiler_state {
	COMPILER_RUNNING,
	COMPILER_HELD, /* at an exec of its own */
	COMPILER_REWINDING,
	COMPILER_REWOUND,
	COMPILER_PAUSED, /* with its memory, because it could not be rewound */
};

struct compiler {
	uint64_t pid, start_ticks;
	uint64_t usage_bytes, peak_bytes;
	uint64_t cpu_ns, booked_cpu_ns; /* its CPU time, and how much of that is counted as lost */
	uint64_t worked_ns;		/* when it last used a CPU, or was let go */
	enum compiler_state state;
	uint32_t refusals;
	bool is_linker, is_seen;
};

struct compiler_list {
	struct compiler *all; /* has room for COMPILERS_MAX */
	size_t count;
	uint64_t now_ns;
	uint64_t ended, ended_peak_bytes; /* how many have ended, and the mean of their peaks */
};

/* Call after any change of the list, and before the functions below. */
void compilers_sort(struct compiler_list *list);

void compilers_note_end(struct compiler_list *list, const struct compiler *compiler);

/* Fills in all but the costs. */
void compilers_summarize(const struct compiler_list *list, struct compiler_summary *summary);

typedef void compiler_visitor(void *context, struct compiler *compiler);

/* Visits the youngest that may yield, until they hold that much. */
void compilers_choose_yielders(struct compiler_list *list, uint64_t bytes,
			       compiler_visitor *visitor, void *context);

/* Visits the first that waits, and those after it for as long as all fit in that much. */
void compilers_choose_next(struct compiler_list *list, uint64_t bytes, compiler_visitor *visitor,
			   void *context);

static inline bool compiler_waits(const struct compiler *compiler)
{
	return compiler->state != COMPILER_RUNNING && compiler->state != COMPILER_REWINDING;
}
