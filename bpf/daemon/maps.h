/* The daemon's maps. daemon_abi.h describes the values. */
#pragma once

#include "common/rss.h"
#include "daemon_abi.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_host);
} hw_host SEC(".maps");

/* The hashes are preallocated: they must work when memory is short. User space sets their size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_task);
} hw_tasks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_mark);
} hw_marks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_pause);
} hw_paused SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, struct hw_writer);
} hw_writers SEC(".maps");

/* Whether the brake may hold a cgroup's processes, by its id. Each scan renews the entries. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, __u64);
	__type(value, __u32);
} hw_pausable SEC(".maps");

/* The names of the compilers that the daemon requeues, and who has been parked for having one. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, char[16]);
	__type(value, __u32);
} hw_held_names SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4 * HW_ARRIVALS_MAX);
	__type(value, __u32);
} hw_arrivals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, HW_OOM_KILLS);
	__type(key, __u32);
	__type(value, struct hw_oom_kill);
} hw_oom_kills SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_paused_call);
} hw_paused_call SEC(".maps");

/* The thread whose last page fault on this CPU was a write to a present page, or 0. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} hw_copiers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hw_last_rss);
} hw_last_rss SEC(".maps");

/* A record holds only a cause. The facts are in the maps, so dropping one loses nothing. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} hw_wakeups SEC(".maps");

/* Defined in settings.bpf.c. */
extern const volatile __u64 guarded_cgroup_id;
extern const volatile __s64 fast_grower_bytes;

static __always_inline struct hw_host *host_get(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&hw_host, &key);
}

static __always_inline struct hw_last_rss *last_rss_get(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&hw_last_rss, &key);
}

static __always_inline void host_wake(struct hw_host *host, enum cause cause)
{
	if (bpf_ringbuf_output(&hw_wakeups, &cause, sizeof(cause), BPF_RB_FORCE_WAKEUP))
		__sync_fetch_and_add(&host->alarms_dropped, 1);
}
