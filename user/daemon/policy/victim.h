/* Decides, from a scan, whether anything should be stopped, and exactly which processes. */
#pragma once

#include "daemon/policy/records.h"
#include "daemon/policy/tree.h"

#define RUNNERS_UP 3

/* Less than this is a command starting, or a server taking a connection. */
#define MIN_GROWTH_BYTES (4 * MIB)

struct victim_query {
	uint64_t total_bytes;
	uint64_t significant_bytes;  /* from lines_significant_bytes() */
	uint64_t least_growth_bytes; /* less growth than this is no reason for a stop */
	bool is_out_of_room;	     /* the reserve cannot be lowered any further */
	bool is_thrashing;
	/* If nothing has grown, an idle process that frees this much may go. 0 forbids that. */
	uint64_t last_resort_bytes;
	bool follows_a_stop;
	const struct candidate *unhelpful; /* the last victim, if stopping it did not help */
	bool takes_process_group;
};

struct victim_choice {
	enum daemon_reason objection; /* why there is no victim */
	struct candidate victim;      /* with DAEMON_PROTECTED, the process that grows */
	size_t runner_up_count;
	struct candidate runners_up[RUNNERS_UP];
	bool chosen[TREE_MAX_NODES]; /* the victim's processes, and cgroups that go whole */
	struct tree tree;
};

void victim_choose(struct victim_choice *choice, const struct scan *scan,
		   const struct victim_query *query);
