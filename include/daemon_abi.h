/*
 * What the daemon's BPF programs and user space share. The includer supplies __u32 and its kin.
 * Field names are an interface, because `bpftool map dump` shows them.
 */
#pragma once

#include "cause.h"

#define HW_HOST_NO_LINE (1LL << 62)

/* hw_host: all guarded processes together. One entry, mapped into user space. */
struct hw_host {
	__s64 grown_bytes;	   /* net growth since the daemon started */
	__s64 wake_bytes;	   /* the value of grown_bytes at which user space measures */
	__s64 line_bytes;	   /* the value of grown_bytes at which the reserve is reached */
	__s64 margin_bytes;	   /* this far past the line, every grower counts as fast */
	__s64 late_bytes;	   /* see bpf/common/brake.h */
	__s64 kernel_left_bytes;   /* kernel allocations that may pass before a measurement */
	__u64 woken_ns;		   /* when a wake-up went out that is still unanswered, or 0 */
	__u64 reclaim_interval_ns; /* the least time between two wake-ups for reclaim */
	__u64 reclaim_ns;	   /* the last wake-up for something that has no amount to book */
	__u64 brakes, suspensions, kills;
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
	__u64 start_ns;		 /* tells it from a later process with the same pid */
	__s64 rss_bytes;	 /* anonymous, in memory or in swap */
	__s64 inherited_bytes;	 /* was there when it was first seen, so it is no growth */
	__s64 copied_bytes;	 /* by copy-on-write */
	__s64 shmem_bytes;	 /* that it has created. Mapping what exists does not count */
	__s64 child_shmem_bytes; /* the same, of its children that have ended */
	__s64 kernel_bytes;	 /* that it and those children have allocated, freed or not */
	__s64 copy_batch_bytes, shmem_batch_bytes, kernel_batch_bytes; /* yet to be added */
	__s64 burst_bytes; /* growth beyond a slow, steady rate. Enough of it makes a fast grower */
	__u64 burst_ns;
	__u64 grew_ns;	/* its last step of growth, of any kind */
	__u64 pause_ns; /* the longest recent wait between two steps */
	__s64 rate_bytes_per_s;
	__s64 rate_span_bytes; /* the growth since rate_ns */
	__u64 rate_ns;
	struct hw_streak growth, shmem_growth;
};

/* hw_marks: victims, and processes that --ignore exempts from the brake, by the daemon's pid. */
struct hw_mark {
	__u64 start_ticks;
	/* BPF kills it when rss + copied + shmem pass this. With HW_HOST_NO_LINE it never does. */
	__s64 kill_bytes;
	__u32 stop;	      /* the number of the stop that it is a victim of, or 0 if exempt */
	__u32 marks_children; /* children that it starts from now on are victims too */
};

/* hw_paused: each process that the brake holds, by the daemon's pid. */
struct hw_pause {
	__u64 start_ticks;
	__u64 number; /* hw_host.brakes, counting this one */
	__s64 rss_bytes;
	__s64 booked_bytes; /* rss + copied + shmem, when it was first braked */
	__u32 suspended;    /* BPF has sent it SIGSTOP, so it needs SIGCONT */
	__u32 uid;
	char name[16];
};

/* hw_last_rss: the address space that rss_stat has last seen on this CPU, and its size then. */
struct hw_last_rss {
	__u64 address_space;
	__s64 rss_bytes;
};

/* One process in a scan. It is read from an iterator, and is in no map. */
struct hw_process_info {
	__u32 pid, parent; /* in the daemon's pid namespace, or 0 if outside it */
	__u32 reaper;	   /* the closest ancestor with a reaper's name, or 0 */
	__u32 stop;	   /* from its mark */
	__u64 start_ticks;
	__u64 cgroup_id;
	__s64 usage_bytes;  /* anonymous memory, less what it still shares with its parent */
	__s64 own_bytes;    /* the part that it has gained since BPF first saw it */
	__s64 booked_bytes; /* what a kill line is compared with */
	__s64 shmem_bytes, kernel_bytes; /* allocated by it and by its ended children */
	__s64 mapped_shmem_bytes;	 /* as far as it has created that much itself */
	__s64 growth_bytes, shmem_growth_bytes;
	__s64 rate_bytes_per_s;
	__u64 age_ns, idle_ns, pause_ns;
	__u32 uid;
	__s32 oom_score_adj;
	__u8 excluded, outside, has_terminal, paused, exiting, untracked, started_by_systemd,
		unused;
	char name[16];
};
