/*
 * Short-term growth, from one scan to the next. It fills in each record's growth_bytes and
 * recent_bytes.
 *
 * Anonymous memory belongs to a process. Shmem and kernel memory are known only for a cgroup, so a
 * rise of those is shared among the processes that BPF saw allocate such memory. What no process
 * accounts for, such as data that arrives on a socket, stays with the cgroup.
 */
#pragma once

#include "daemon/policy/scan.h"

#define GROWTH_MAX_ENTRIES (SCAN_MAX_CGROUPS + SCAN_MAX_PROCESSES)

enum growth_pool {
	POOL_SHMEM,
	POOL_KERNEL,
	POOLS,
};

/* In bytes. A float is exact enough for all but the counters, whose differences matter. */
struct growth_entry {
	uint64_t own, counters[POOLS]; /* the raw figures of the last scan */
	float credit[POOLS];	       /* allocations that no rise has been matched with yet */
	float held[POOLS];	       /* the part of the pool that is put down to this node */
	float below_high;	       /* how far the node is below its high-water mark */
	float retaken;		       /* the part of its present rise that was below that mark */
	float run, pool_run; /* net growth of the last minutes: all of it, and the pools' */
	float recent;	     /* new highs, which fade as time passes and others grow */
	uint16_t parent;     /* the entry of a process's parent, or ID_MAP_NONE */
	uint16_t cgroup;     /* the entry of a process's cgroup */
	uint16_t next;	     /* the same node's entry in the next scan, or ID_MAP_NONE */
};

/* What one cgroup's own part of a pool did between two scans. */
struct growth_share {
	float change, credit, held;
};

/* All zeros is a tracker that has seen no scan. */
struct growth_tracker {
	uint64_t time_ns;
	size_t current; /* which half of entries holds the last scan */
	size_t count;
	struct growth_entry entries[2][GROWTH_MAX_ENTRIES];
	struct id_map by_key;
	struct growth_share shares[SCAN_MAX_CGROUPS][POOLS];
};

/* significant_bytes is lines_significant_bytes(). */
void growth_update(struct growth_tracker *tracker, struct scan *scan, uint64_t now_ns,
		   uint64_t significant_bytes);
