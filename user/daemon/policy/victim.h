/*
 * The rules that choose a victim from the table of candidates, in the order in which they apply.
 * docs/victims.md states the same rules for operators.
 */
#pragma once

#include "daemon/policy/records.h"
#include "daemon/policy/table.h"

#define RUNNERS_UP 4

/* Less than this is a command starting, or a server taking a connection. */
#define MIN_GROWTH_BYTES (4 * MIB)

struct victim_query {
	struct table_query table;
	uint64_t least_bytes; /* less growth than this is no reason for a stop */
	bool is_out_of_room;  /* the reserve cannot be lowered any further */
	bool is_thrashing;
	/* If nothing has grown, an idle unit that frees this much may go. 0 forbids that. */
	uint64_t last_resort_bytes;
	bool takes_process_group;
};

struct victim_choice {
	enum daemon_reason objection; /* why there is no victim */
	struct candidate victim;      /* with an objection, what it is about, if anything */
	size_t runner_up_count;
	struct candidate runners_up[RUNNERS_UP];
	bool chosen[TREE_MAX_NODES]; /* the victim's processes, and cgroups that go whole */
	struct table table;
};

void victim_choose(struct victim_choice *choice, const struct scan *scan,
		   const struct victim_query *query);
