/*
 * What the daemon's BPF programs and user space share. The includer supplies __u32 and its kin.
 * Field names are an interface: `bpftool map dump` shows them.
 */
#pragma once

#include "cause.h"

#define HW_HOST_NO_LINE (1LL << 62)

/* hw_host: all guarded processes together. One entry, mapped into user space. */
struct hw_host {
	__s64 grown_bytes;  /* net, since the daemon started. The next two are values of it */
	__s64 wake_bytes;   /* user space measures here */
	__s64 line_bytes;   /* the reserve is reached here */
	__s64 margin_bytes; /* this far past it, every grower counts as fast */
	__u64 woken_ns;	    /* when a wake-up went out that is still unanswered, or 0 */
	__u64 reclaim_interval_ns; /* the least between two wake-ups for reclaim */
	__u64 reclaim_ns;	   /* of the last */
	__u64 brakes, kills;
	__u64 alarms_dropped;
	__u64 signals_failed;
	__u64 updates_untracked; /* hw_tasks was full */
	__u32 armed;
	__u32 namespace_level; /* of the daemon's pid namespace */
	__u32 daemon_pid, keeper_pid;
};

/* A run of growth. It counts for as long as it keeps up its own pace, however slow that is. */
struct hw_streak {
	__s64 bytes; /* net */
	__s64 top_bytes;
	__u64 began_ns;
	__u64 top_ns; /* when it last passed its top */
	__u64 gap_ns; /* between the last two such times */
};

/* hw_tasks: each process, by its pid in the initial namespace. */
struct hw_task {
	__u64 start_ns;	       /* tells it from a stranger with a reused pid */
	__s64 rss_bytes;       /* anonymous, in memory or in swap */
	__s64 inherited_bytes; /* was there when it was first seen, so it is no growth */
	__s64 copied_bytes;    /* by copy-on-write */
	__s64 shmem_bytes;     /* that it has created. Mapping what exists does not count */
	__s64 copy_batch_bytes, shmem_batch_bytes; /* yet to be added to those two */
	__s64 burst_bytes; /* growth beyond a slow, steady rate. Enough of it makes a fast grower */
	__u64 burst_ns;
	__s64 rate_bytes_per_s;
	__s64 rate_span_bytes; /* the growth in the present span, and when that began */
	__u64 rate_ns;
	struct hw_streak growth, shmem_growth;
};

/* hw_marks: user space's verdicts, by the daemon's pid. BPF kills nothing that has none. */
struct hw_mark {
	__u64 start_ticks;
	__s64 kill_bytes; /* of rss_bytes + copied_bytes + shmem_bytes. HW_HOST_NO_LINE: --ignore */
};

/* hw_paused: what BPF has suspended and user space has yet to resume, by the daemon's pid. */
struct hw_pause {
	__u64 start_ticks;
	__u64 number; /* hw_host.brakes, counting this one */
	__s64 rss_bytes;
	char name[16];
};

/* One process in a scan, which is read from an iterator and is no map. */
struct hw_process_info {
	__u32 pid;    /* the daemon's */
	__u32 reaper; /* the closest ancestor with a reaper's name, or 0 */
	__u64 start_ticks;
	__u64 cgroup_id;
	__s64 rss_bytes;
	__s64 booked_bytes; /* what a kill line is compared with */
	__s64 mapped_shmem_bytes, shmem_bytes;
	__s64 growth_bytes, shmem_growth_bytes;
	__s64 rate_bytes_per_s;
	__u32 uid;
	__s32 oom_score_adj;
	__u8 excluded, outside, has_terminal, paused, condemned, exiting, untracked, unused;
	char name[16];
};
