/*
 * Watching from the timer tick. The kernel's call of a program on a page-fault hook costs a
 * twentieth of every fault on the host, so user space attaches those only when growth nears a line.
 * Until then, each busy CPU's tick reads the RSS of the process that it has interrupted.
 *
 * The tick also reads the host's counters, and wakes user space when memory goes that RSS does not
 * show. It cannot tell who has taken that. It misses what a process takes just before it sleeps.
 */
#pragma once

#include "common/compat.h"

#include "tick_abi.h"

/* The hook fires for every timer. This is just under the shortest tick. */
#define TICK_LEAST_NS 900000

/* Enough for 32 nodes. On a larger host, the most distant zones are left out. */
#define TICK_MAX_ZONES 36

struct host_pages {
	__s64 spare; /* free, or file cache */
	__s64 shmem;
};

/* Returns the time, or 0 if there is nothing to do. last_ns points to a per-CPU variable. */
static __always_inline __u64 tick_begin(const struct hw_tick *tick, __u64 *last_ns)
{
	__u64 now_ns;

	if (tick->has_fault_hooks)
		return 0;

	now_ns = bpf_ktime_get_ns();
	if (now_ns - *last_ns < TICK_LEAST_NS)
		return 0;

	*last_ns = now_ns;
	return now_ns;
}

#define TICK_ZONE_PAGES(pointer, name) \
	COMPAT_ELEMENT(pointer, zone, vm_stat, bpf_core_enum_value(enum zone_stat_item, name))

/*
 * Not every kernel lets BPF name its variables, so the way to a node leads through the task's
 * memory cgroup. That knows a node only once it has had a page there, so this can return NULL.
 */
static __always_inline const struct pglist_data *tick_find_node(const struct task_struct *task)
{
	const struct mem_cgroup_per_node *part = (const void *)COMPAT_ELEMENT(
		compat_memory_cgroup(task), mem_cgroup, nodeinfo, bpf_get_numa_node_id());

	return BPF_CORE_READ(part, lruvec.pgdat);
}

/* A node's first list has every zone of the host, and those of one node stand together. */
static __always_inline struct host_pages tick_count_pages(const struct pglist_data *first)
{
	const void *list =
		(const void *)first + bpf_core_field_offset(struct pglist_data, node_zonelists);
	const struct pglist_data *last = NULL;
	struct host_pages pages = {};

	for (__u64 i = 0; i < TICK_MAX_ZONES; i++) {
		const struct zoneref *entry = list + i * bpf_core_type_size(struct zoneref);
		const struct zone *zone = BPF_CORE_READ(entry, zone);
		const struct pglist_data *node = BPF_CORE_READ(zone, zone_pgdat);

		if (!zone)
			break;

		pages.spare += TICK_ZONE_PAGES(zone, NR_FREE_PAGES) +
			       TICK_ZONE_PAGES(zone, NR_ZONE_INACTIVE_FILE) +
			       TICK_ZONE_PAGES(zone, NR_ZONE_ACTIVE_FILE);
		/* A product, because a branch would double the verifier's paths at each zone. */
		pages.shmem += (node != last) *
			       COMPAT_ELEMENT(node, pglist_data, vm_stat,
					      bpf_core_enum_value(enum node_stat_item, NR_SHMEM));
		last = node;
	}
	return pages;
}

/*
 * Whether user space should measure. booked_bytes is the caller's count of growth, which explains
 * that much of a fall. CPUs race here, which costs a second wake-up at most.
 */
static __always_inline bool tick_sees_hidden_growth(struct hw_tick *tick, __s64 booked_bytes,
						    __u64 now_ns)
{
	const struct pglist_data *node;
	__s64 spare_bytes, shmem_bytes;
	struct host_pages pages;
	bool has_grown;

	if (now_ns - tick->read_ns < TICK_LEAST_NS)
		return false;

	node = tick_find_node(bpf_get_current_task_btf());
	if (!node)
		return false;

	tick->read_ns = now_ns;
	pages = tick_count_pages(node);
	spare_bytes = compat_pages_bytes(pages.spare) + booked_bytes;
	shmem_bytes = compat_pages_bytes(pages.shmem);
	has_grown = spare_bytes + tick->spare_step_bytes < tick->most_spare_bytes ||
		    shmem_bytes - tick->shmem_step_bytes > tick->least_shmem_bytes;
	if (has_grown || spare_bytes > tick->most_spare_bytes)
		tick->most_spare_bytes = spare_bytes;
	if (has_grown || shmem_bytes < tick->least_shmem_bytes)
		tick->least_shmem_bytes = shmem_bytes;
	return has_grown;
}
