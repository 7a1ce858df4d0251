/*
 * What the daemon's BPF programs and user space share. The includer supplies __u32 and its kin.
 * Field names are an interface, because `bpftool map dump` shows them.
 */
#pragma once

#include "cause.h"
#include "tick_abi.h"

#define HW_HOST_NO_LINE (1LL << 62)

/* The groups in which threads are parked. */
#define HW_GROUP_BRAKED 0
#define HW_GROUP_QUEUED 1

/* How many processes user space takes from hw_arrivals at a time. */
#define HW_ARRIVALS_MAX 1024

#define HW_OOM_KILLS 32
#define HW_OOM_CGROUP_DEPTH 8
#define HW_COMMAND_BYTES 1024

/* hw_host: all guarded processes together. One entry, mapped into user space. */
struct hw_host {
	__s64 grown_bytes;	   /* net growth since the daemon started */
	__s64 wake_bytes;	   /* the value of grown_bytes at which user space measures */
	__s64 line_bytes;	   /* the value of grown_bytes at which the reserve is reached */
	__s64 margin_bytes;	   /* this far past the line, every grower counts as fast */
	__s64 late_bytes;	   /* see bpf/common/brake.h */
	__s64 kernel_bytes;	   /* kernel allocations since the last measurement, freed or not */
	__s64 kernel_wake_bytes;   /* the value of kernel_bytes at which user space measures */
	__u64 woken_ns;		   /* when a wake-up went out that is still unanswered, or 0 */
	__u64 reclaim_interval_ns; /* the least time between two wake-ups for reclaim */
	__u64 reclaim_ns;	   /* the last wake-up for something that has no amount to book */
	__u64 scanned_ns;
	__u64 brakes, suspensions, kills;
	__u64 oom_kills; /* by the kernel */
	__u64 alarms_dropped;
	__u64 signals_failed;
	__u64 updates_untracked; /* hw_tasks was full */
	__u32 armed;
	__u32 stopping;	    /* a victim is being stopped */
	__u32 asks_cgroups; /* only processes in a cgroup that hw_pausable allows are braked */
	__u32 holds_names;  /* hw_held_names has entries */
	__u32 unused;
	__u32 scanning_thread; /* while this thread lists processes, it takes their unseen counts */
	__u32 namespace_level; /* of the daemon's pid namespace */
	__u32 daemon_pid, keeper_pid; /* the second is the daemon's helper */
	__s32 victim_forks;	      /* by a victim's processes, less their exits */
	__u32 victim_forks_stop;      /* in which stop */
	struct hw_tick tick;
};

/* hw_tasks: each process, by its pid in the initial namespace. */
struct hw_task {
	__u64 start_ns;	       /* tells it from a later process with the same pid */
	__s64 rss_bytes;       /* anonymous, in memory or in swap */
	__s64 inherited_bytes; /* was there when it was first seen, so it is no growth */
	__s64 copied_bytes; /* by copy-on-write: its own, and its parent's if it is an only fork */
	__s64 kept_bytes;   /* the part of that which its parent has copied */
	__s64 shmem_bytes;  /* that it has created. Mapping what exists does not count */
	__s64 locked_bytes; /* of files, as last counted */
	/* What it and its ended children have allocated since the last scan, freed or not. */
	__s64 unseen_shmem_bytes, unseen_kernel_bytes;
	__s64 freed_bytes; /* lately. It may take this much again without being braked */
	__s64 copy_batch_bytes, shmem_batch_bytes, kernel_batch_bytes; /* yet to be added */
	__s64 burst_bytes; /* growth beyond a slow, steady rate. Enough of it makes a fast grower */
	__u64 burst_ns;
	__u64 grew_ns;	/* its last step of growth, of any kind */
	__u64 pause_ns; /* the longest recent wait between two steps */
	__s64 rate_bytes_per_s;
	__s64 rate_span_bytes; /* the growth since rate_ns */
	__u64 rate_ns;
	__u64 segment, segment_number; /* the inode of the shared segment that it last added to */
	__u32 forked_from;	       /* its parent, for as long as it has not called exec */
	__u32 forks, forks_xor; /* how many such children it has, and the XOR of their pids */
	__u32 follows_parent; /* it has not yet allocated while its parent was free of the brake */
};

/* hw_writers: who has lately added most to a file in tmpfs, by the address of its inode. */
struct hw_writer {
	__u64 number; /* of the inode, which tells it from a later one at that address */
	__u64 cgroup_id;
	__u32 process; /* its pid in the initial namespace */
	__u32 votes;   /* its steps, less those of other processes */
};

/* hw_marks: victims, and processes that --ignore exempts from the brake, by the daemon's pid. */
struct hw_mark {
	__u64 start_ticks;
	/* BPF kills it when rss + copied + shmem pass this. With HW_HOST_NO_LINE it never does. */
	__s64 kill_bytes;
	__u32 stop;	      /* the number of the stop that it is a victim of, or 0 if exempt */
	__u32 marks_children; /* children that it starts from now on are victims too */
	__u32 kills_children; /* no filter can spare those, so BPF may kill them */
	__u32 unused;
};

/* hw_paused: each process that the brake holds, by the daemon's pid. */
struct hw_pause {
	__u64 start_ticks;
	__u64 number; /* hw_host.brakes, counting this one */
	__u64 since_ns;
	__s64 rss_bytes;
	__s64 booked_bytes; /* rss + copied + shmem, when it was first braked */
	__u32 suspended;    /* BPF has sent it SIGSTOP, so it needs SIGCONT */
	__u32 uid;
	char name[16];
};

/* A process's arguments, each with its NUL. */
struct hw_command {
	__u32 size;
	char text[HW_COMMAND_BYTES];
};

/*
 * hw_paused_call: the thread that was last braked inside a system call, where it cannot be parked.
 */
struct hw_paused_call {
	__u64 start_ticks;
	__u32 pid, thread;
	struct hw_command command;
};

/* hw_oom_kills: the kernel's latest victims, by their count modulo HW_OOM_KILLS. */
struct hw_oom_kill {
	__u64 time_ns, age_ns, start_ticks;
	__s64 usage_bytes;
	__s64 limit_bytes; /* of the cgroup that was full, or 0 */
	__u32 tgid, pid;   /* in the initial namespace, and in the daemon's */
	__u32 uid;
	__s32 oom_score_adj;
	__u32 has_run; /* since it was chosen, so `command` is as complete as it will get */
	char name[16];
	char cgroups[HW_OOM_CGROUP_DEPTH][104]; /* the parts of its path, the last one first */
	struct hw_command command;
};

/* hw_last_rss: the address space that rss_stat has last seen on this CPU, and its size then. */
struct hw_last_rss {
	__u64 address_space;
	__s64 rss_bytes;
	__u64 tick_ns; /* when the tick last looked */
};

/* Shmem that has no name, and that a process holds. It is read from an iterator. */
struct hw_file_info {
	__u64 id;		 /* the same for every holder, or 0 if there is no such file */
	__s64 bytes, size_bytes; /* what it takes, and what it may take without being extended */
	__u64 writer_cgroup_id;	 /* if another process has written it, and nobody maps it. Else 0 */
	__u32 pid, unused;
};

/* One process in a scan. It is read from an iterator, and is in no map. */
struct hw_process_info {
	__u32 pid, parent; /* in the daemon's pid namespace, or 0 if outside it */
	__u32 reaper;	   /* the ancestor that seems to supervise it for a runner, or 0 */
	__u32 stop;	   /* from its mark */
	__u64 start_ticks;
	__u64 cgroup_id;
	__s64 usage_bytes;  /* anonymous memory, less what it still shares with its parent */
	__s64 shared_bytes; /* what it still shares with its parent */
	__s64 own_bytes;    /* the part of its usage that it has gained since BPF first saw it */
	__s64 copied_bytes, kept_bytes;	 /* as in hw_task */
	__s64 swapped_bytes;		 /* of its anonymous memory */
	__s64 table_bytes, stack_bytes;	 /* its page tables, and its threads' kernel stacks */
	__s64 locked_bytes;		 /* of files */
	__s64 booked_bytes;		 /* what a kill line is compared with */
	__s64 shmem_bytes, kernel_bytes; /* hw_task's unseen counts */
	__s64 mapped_shmem_bytes;	 /* as far as it has created that much itself */
	struct hw_file_info segment;
	__s64 rate_bytes_per_s;
	__u64 age_ns, idle_ns, pause_ns;
	__u32 uid;
	__s32 oom_score_adj;
	__u8 excluded, outside, has_terminal, paused, exiting, untracked, started_by_systemd;
	__u8 is_fork; /* it has not called exec */
	__u8 is_init; /* pid 1 of a namespace below the daemon's */
	__u8 is_subreaper;
	__u8 is_parked; /* the daemon traces it */
	__u8 unused[5];
	char name[16];
};
