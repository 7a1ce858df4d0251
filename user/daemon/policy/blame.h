/*
 * Finds the node that is to blame for the host's growth. From the root, the blame descends for as
 * long as one child explains most of the growth.
 *
 * A node's growth counts only in so far as the node has taken part in the very latest growth on the
 * host, or has been leaking steadily. That is why an idle process is never blamed.
 */
#pragma once

#include "daemon/policy/tree.h"

enum blame_measure {
	BLAME_ACTIVE, /* growth that is still setting new highs, and leaks */
	BLAME_STREAK, /* growth that is going on, even below an earlier high */
	BLAME_PAST,   /* growth of the last minutes, even if it has ended */
};

struct blame_query {
	enum blame_measure measure;
	uint64_t significant_bytes;
	bool includes_last;    /* otherwise PREFERENCE_LAST is treated as PREFERENCE_NEVER */
	bool trusts_suspicion; /* suspected_bytes counts as a projection */
};

/*
 * Fills in the sums and the pick of every node. The root's pick is the result, or NO_NODE. Returns
 * the growth of everything that may not be stopped.
 */
uint64_t blame_tree(struct tree *tree, const struct blame_query *query);

/* Whether the node's own process or memory may be stopped. */
bool blame_may_stop(const struct tree *tree, const struct blame_query *query, size_t index);

/* Whether a process has grown by enough of its size to count as a grower. */
bool blame_has_grown(const struct process_record *process);

/* A process that has grown by more is judged by itself, and never with unrelated ones of its name.
 */
bool blame_is_swarm_sized(const struct blame_query *query, const struct process_record *process);
