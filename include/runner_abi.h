/*
 * What the runner's BPF programs and user space share. Include <linux/types.h> or vmlinux.h first.
 * Users see these field names in `bpftool map dump`, so do not rename them.
 *
 * Sizes are signed because both sides add differences to them, and a sum may dip below zero.
 */
#pragma once

#include "cause.h"
#include "tick_abi.h"

#define HW_NO_LINE (1LL << 62)
#define HW_MAX_PROCESSES 32768

/* hw_total: all jobs together. One entry, mapped into user space. */
struct hw_total {
	__s64 usage_bytes; /* the last measurement, plus the growth since */
	__s64 peak_bytes;  /* since user space last collected it */
	__s64 gross_bytes; /* the sum over the jobs */
	__s64 line_bytes;
	__s64 margin_bytes;
	__u64 samples_dropped;
	__u64 alarms_dropped;
	__u64 signals_failed;
	__u64 processes_untracked; /* hw_procs was full */
	__s64 late_bytes;  /* grown past a line since user space last took a request to park */
	__u64 suspensions; /* how often a process has needed SIGSTOP */
	__s64 freed_shmem_bytes; /* by processes of no job, since user space last collected it */
	__u32 namespace_level;	 /* of highwater's pid namespace */
	__u32 unused;
	__u64 early_alarm_ns;  /* when a thread was last reported to be about to reach a line */
	__s64 followers_bytes; /* the part of usage_bytes that jobs with is_follower have */
	__s64 followers_line_bytes;
	struct hw_tick tick;
};

/* hw_jobs: the attempt in each slot, in three cache lines of its own. Mapped into user space. */
struct hw_job {
	__u64 job;	   /* 0 while the slot is free */
	__s64 usage_bytes; /* the last measurement, plus the growth since */
	__s64 peak_bytes;  /* since user space last collected it */
	/* allocated outside RSS since the last measurement, perhaps freed again */
	__s64 gross_bytes;
	__s64 shmem_bytes; /* all that the attempt has allocated which may be shmem */
	__u64 woken_ns;	   /* when gross_bytes raised an alarm that is still unanswered, or 0 */
	__s64 cap_bytes;
	__s64 kill_bytes; /* during a stop, the kill line that replaces the brake */
	__s64 sampled_bytes;
	__u64 sampled_ns;
	__s64 killed_rss_bytes; /* of the last process that met a kill line */
	__s32 forks;		/* live processes that have forked without exec */
	__u32 changes;		/* rises whenever a new measurement could differ from the last */
	__u32 brakes;
	__u32 kills;
	__u32 wake_only;	/* never send SIGSTOP */
	enum cause alarm_cause; /* of the last alarm */
	enum cause kill_cause;
	__u32 untracked; /* hw_procs had no room for one of its processes */
	__u64 unnoted;	 /* hw_braked had no room for a process that has been suspended */
	/*
	 * shmem that the job has created, less what it has freed, since user space last collected
	 * it
	 */
	__s64 written_bytes;
	__u32 paused;	  /* every thread that grows is parked, even under the lines */
	__u32 never_park; /* with wake_only, this leaves only the kill line */
	__u32 disturbed;  /* the job has had a SIGSTOP that it could see */
	__u32 never_kill; /* it cannot be run again, so only a stop gives it a kill line */
	/* for a root, the size at which it reports a process. Otherwise HW_NO_LINE */
	__s64 unit_bytes;
	__u32 is_follower; /* of a root, only processes of unit_bytes are braked at that line */
	__u32 slot;
	__u32 unused[6];
};

_Static_assert(sizeof(struct hw_job) == 192, "two jobs must not share a cache line");

/* hw_procs: every process of every job, by its pid in the initial namespace. */
struct hw_proc {
	__u32 pid; /* in highwater's namespace */
	__u32 slot;
	__u64 start_ns;	 /* tells this process from a later one with the same pid */
	__s64 rss_bytes; /* anonymous and shmem; 0 while it borrows its parent's address space */
	__s64 peak_bytes;
	__s64 rate_bytes_per_s;
	__s64 inherited_bytes;	/* inherited at fork, so not counted as growth */
	__s64 charged_bytes;	/* its part of the job's usage_bytes */
	__s64 copied_bytes;	/* by copy-on-write; also part of the job's usage_bytes */
	__s64 shmem_bytes;	/* all that it has allocated which may be shmem */
	__s64 copy_batch_bytes; /* this and the next two have not been added to the job yet */
	__s64 gross_batch_bytes;
	__s64 huge_page_bytes;
	__s64 shmem_added_bytes;
	__s64 rate_rss_bytes; /* the size and time at which the rate was last computed */
	__u64 rate_ns;
	__u32 forked; /* counted in the job's forks */
	__u32 has_forked;
	__u32 is_command;    /* its parent is a reaper, which ignores stops */
	__u32 reported_mib;  /* its own size when it was last reported as large, or 0 */
	__u64 address_space; /* kept without a reference */
	__u64 faults;	     /* of the thread that ran at its last tick or exec */
	__s64 file_bytes;    /* the most file pages that it has been seen to map */
};

/*
 * hw_braked: each process that has grown past a line since its job was last resumed, by highwater's
 * pid.
 */
struct hw_brake {
	__u32 slot;
	__u32 suspended;   /* it has had SIGSTOP, and needs SIGCONT */
	__u64 start_ticks; /* as in /proc/PID/stat */
	/*
	 * Its size when it was first braked. The kill line is the margin above either of the last
	 * two.
	 */
	__s64 rss_bytes;
	__s64 anonymous_bytes;
	__s64 unmapped_bytes; /* shmem_bytes + copied_bytes */
};

/* One process's allocations on one CPU, which have not been added to hw_procs yet. */
struct hw_cpu_buffer {
	__u32 tgid;
	__u32 slot;
	__u64 start_ns;
	__u64 job;
	__s64 copy_bytes;
	__s64 gross_bytes;
	__s64 shmem_bytes; /* part of gross_bytes */
};

/* hw_cpus: the variables that every page fault writes. Each CPU has its own copy. */
struct hw_cpu {
	__u64 address_space; /* the last one that rss_stat has seen on this CPU */
	__s64 rss_bytes;     /* that address space's size at the time */
	__u32 writer;	     /* the thread whose last fault here was a write to a present page */
	__u32 unused;
	struct hw_cpu_buffer batch;
	__u64 new_page; /* the batch's last allocation, until it is known whether that is shmem */
	__s64 new_page_bytes;
	__u64 tick_ns;
};

/* A record of hw_samples or hw_alarms. It only names a slot, whose figures are in hw_jobs. */
struct hw_event {
	__u64 job; /* 0 for reclaim, which belongs to no job */
	__u32 slot;
	enum cause cause;
	__u32 large_pid; /* a process that has reached its job's unit_bytes, or 0 */
	__u32 unused;
};
