/*
 * Short-term growth, from one scan to the next. It fills in each record's figures, but for those of
 * a leak.
 *
 * Anonymous memory and page tables belong to a process. Shmem and other kernel memory are known
 * only for a cgroup, so a rise of those two pools is shared among the processes that BPF saw
 * allocate them. A cgroup's own growth is the rise of its charge that no process accounts for.
 */
#pragma once

#include "daemon/policy/scan.h"

#define GROWTH_MAX_ENTRIES (SCAN_MAX_CGROUPS + SCAN_MAX_PROCESSES)

/* A float is exact enough for all but the counters, whose differences matter. */
struct growth_entry {
	uint64_t own_bytes, pool_bytes[POOLS]; /* at the last scan. Only a cgroup has pools */
	float credit_bytes[POOLS]; /* allocations that no rise has been matched with yet */
	float held_bytes[POOLS];   /* the part of each pool that is booked to this node */
	float growth_bytes;	   /* its size, less the high that it had when this growth began */
	float shmem_growth_bytes;  /* the part of growth_bytes that is shmem */
	float below_high_bytes;
	float streak_bytes;  /* its rise from its latest low */
	float past_bytes;    /* its net rise, which fades as time passes */
	float recent_bytes;  /* its new highs, which fade as time passes and as others grow */
	float idle_s, gap_s; /* since its last new high, and the longest recent wait for one */
	uint16_t parent;     /* the entry of a process's parent in its cgroup, or ID_MAP_NONE */
	uint16_t cgroup;     /* the entry of a process's cgroup, or ID_MAP_NONE for a cgroup */
	uint16_t next;	     /* the same node's entry in the next scan, or ID_MAP_NONE */
	bool is_ending;
};

/* What one cgroup, without its children, did between two scans. */
struct growth_share {
	float charge_change_bytes, explained_bytes;
	float change_bytes[POOLS], credit_bytes[POOLS], held_bytes[POOLS];
};

/* All zeros is a tracker that has seen no scan. */
struct growth_tracker {
	uint64_t time_ns;
	size_t current; /* which half of entries holds the last scan */
	size_t count;
	struct growth_entry entries[2][GROWTH_MAX_ENTRIES];
	struct id_map by_key;
	struct growth_share shares[SCAN_MAX_CGROUPS];
};

/* significant_bytes is lines_significant_bytes(). */
void growth_update(struct growth_tracker *tracker, struct scan *scan, uint64_t now_ns,
		   uint64_t significant_bytes);
