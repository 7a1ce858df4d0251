/*
 * The table of candidates: every set of processes that could be stopped together, with the figures
 * that the rules in victim.c compare. A unit is a row that lies in no other row.
 *
 * A row's growth counts only in so far as the row has taken part in the very latest growth on the
 * host, or has been leaking steadily. That is why an idle process is never blamed.
 */
#pragma once

#include "daemon/policy/reservations.h"
#include "daemon/policy/tree.h"

/* Each node of the tree can stand for one row of each extent. */
enum extent {
	EXTENT_WHOLE,	/* a service, or a process with its descendants */
	EXTENT_SWARM,	/* the growing parts of the node that run one program */
	EXTENT_SESSION, /* unrelated processes, with only the growth that none accounts for */
	EXTENT_PROCESS,
	EXTENTS,
};

struct sums {
	uint64_t usage_bytes, frees_bytes, file_bytes;
	uint64_t growth_bytes, recent_bytes, streak_bytes, past_bytes;
	uint64_t leak_bytes, ahead_bytes; /* a steady rise, and what it adds in ten minutes */
	uint64_t bounded_bytes;		  /* the part of the growth that has a known bound */
	uint64_t idle_bytes;		  /* what the processes that have not grown would free */
	uint32_t processes;
	uint16_t lead; /* the process with the latest growth, or NO_NODE */
};

struct row {
	size_t node;
	enum extent extent;
	bool is_unit;
	enum preference preference;
	struct sums sums;
	uint64_t to_bound_bytes; /* what the bounded growth may still take */
	const struct reservation *reservation;
};

struct table_query {
	uint64_t total_bytes, available_bytes;
	uint64_t significant_bytes; /* from lines_significant_bytes() */
	bool trusts_suspicion;	    /* suspected_bytes counts as a projection */
};

struct table_node {
	struct sums sums;    /* of the subtree, less what may not be stopped */
	uint16_t swarm;	     /* the node whose swarm this one may be part of, or NO_NODE */
	uint16_t swarm_lead; /* of this node's swarm, or NO_NODE */
	uint8_t preferences; /* a bit for each one in the subtree */
	bool is_in_whole, is_in_indivisible;
};

struct table {
	struct table_query query;
	uint64_t growth_bytes; /* of the whole host */
	uint64_t recent_bytes; /* the same, without growth into a segment that fits */
	struct sums protected; /* of what may not be stopped */
	struct tree tree;
	struct table_node nodes[TREE_MAX_NODES];
	struct reservation reservations[SCAN_MAX_CGROUPS];
};

/* The table borrows the scan. */
void table_build(struct table *table, const struct scan *scan, const struct table_query *query);

/* Start with *cursor at 0. Returns false after the last row. */
bool table_next_row(const struct table *table, size_t *cursor, struct row *row);

#define table_for_each_row(table, row) \
	for (size_t cursor = 0; table_next_row(table, &cursor, &(row));)

/* One process as a row, whether or not it may be stopped. */
struct row table_process_row(const struct table *table, size_t node);

/* Whether the node lies in the row, and whether a stop may touch it. */
bool table_contains(const struct table *table, const struct row *row, size_t node);
bool table_may_stop(const struct table *table, size_t node);

/* Whether all of part lies in row, and part is less than row. */
bool table_is_part(const struct table *table, const struct row *row, const struct row *part);
