/*
 * The usage of the largest cgroups and processes over days. It tells a leak from a large service
 * that is merely there, fills in each record's leak figures, and says when a warning is due.
 * The history file stores these structs as they are, so a change needs a new version of that file.
 */
#pragma once

#include "daemon/policy/scan.h"
#include "daemon/policy/series.h"
#include "daemon/policy/usual.h"

#define HISTORY_MAX_ENTRIES 128

struct history_entry {
	uint64_t key;
	uint64_t usage_bytes;
	uint64_t first_ns, first_bytes; /* its first sample */
	uint64_t mark_bytes;		/* its usage after the last rise or fall */
	uint64_t rose_ns, gap_ns; /* when it last rose, and the longest recent wait for that */
	uint64_t rises;
	uint64_t warned_bytes; /* its usage at the warning, or 0 */
	struct series series;
};

/* All zeros is an empty history. */
struct history {
	struct usual_sizes usual; /* version 1 of the file lacks this */
	uint64_t began_ns;
	/* the largest ten minutes' growth among the rises that merit a warning */
	uint64_t fastest_bytes;
	struct series room; /* the distance to the reserve */
	uint64_t count;
	struct history_entry entries[HISTORY_MAX_ENTRIES];
};

/* What the history says about one service, or about a process that is in none. */
struct forecast {
	uint64_t usage_bytes;
	struct trend trend;
	uint64_t reserve_in_ns; /* when it will reach the reserve, if it has a trend */
	bool is_warning;	/* it has been warned of, and is still growing */
	bool is_new_warning;	/* for the first time */
	const struct cgroup_record *cgroup;
	const struct process_record *process; /* NULL for a service */
};

struct history_update {
	uint64_t now_ns; /* on a clock that goes on across restarts of the daemon */
	uint64_t total_bytes, room_bytes;
	uint64_t warn_after_ns;						     /* 0 for never */
	void (*on_forecast)(void *context, const struct forecast *forecast); /* or NULL */
	void *context;
};

/* Call after growth_update(). Entries of nodes that the scan lacks are dropped. */
void history_update(struct history *history, struct scan *scan,
		    const struct history_update *update);
