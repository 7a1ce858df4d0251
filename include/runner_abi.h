/*
 * What the BPF programs and user space share. The includer supplies __u32 and its kin. Field names
 * are an interface: `bpftool map dump` shows them.
 *
 * Sizes are signed because both sides add differences to them, and a sum may dip below zero.
 */
#pragma once

#include "cause.h"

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
};

/* hw_jobs: the attempt in each slot, in two cache lines of its own. Mapped into user space. */
struct hw_job {
	__u64 job;	   /* 0 while the slot is free */
	__s64 usage_bytes; /* the last measurement, plus the growth since */
	__s64 peak_bytes;  /* since user space last collected it */
	__s64 gross_bytes; /* allocated since then outside RSS, and perhaps freed again */
	__s64 shmem_bytes; /* the part that may be shmem, since user space last collected it */
	__u64 woken_ns;	   /* when gross_bytes raised an alarm that is still unanswered, or 0 */
	__s64 cap_bytes;
	__s64 kill_bytes; /* set during a stop, where it replaces the brake */
	__s64 sampled_bytes;
	__u64 sampled_ns;
	__s64 killed_rss_bytes; /* of the last process that met a kill line */
	__s32 forks;		/* live processes that have forked without exec */
	__u32 changes;		/* moves whenever a new measurement could differ from the last */
	__u32 brakes;
	__u32 kills;
	__u32 wake_only;	/* on a terminal: an alarm and the kill line, but no SIGSTOP */
	enum cause alarm_cause; /* of the last alarm */
	enum cause kill_cause;
	__u32 untracked; /* hw_procs had no room for one of its processes */
	__u64 unnoted;	 /* hw_braked had no room for one that has been suspended */
};

_Static_assert(sizeof(struct hw_job) == 128, "two jobs must not share a cache line");

/* hw_procs: every process of every job, by its pid in the initial namespace. */
struct hw_proc {
	__u32 pid; /* in highwater's namespace */
	__u32 slot;
	__u64 start_ns;	 /* tells a member from a stranger with a reused pid */
	__s64 rss_bytes; /* anonymous and shmem; 0 while it borrows its parent's address space */
	__s64 peak_bytes;
	__s64 rate_bytes_per_s;
	__s64 inherited_bytes;	/* came with fork, so it is no growth */
	__s64 charged_bytes;	/* its part of the job's usage_bytes */
	__s64 copied_bytes;	/* by copy-on-write; also part of the job's usage_bytes */
	__s64 shmem_bytes;	/* all that it has allocated which may be shmem */
	__s64 copy_batch_bytes; /* these three are yet to be added to the job */
	__s64 gross_batch_bytes;
	__s64 huge_page_bytes;
	__s64 shmem_added_bytes;
	__s64 rate_rss_bytes; /* where and when the present span of the rate began */
	__u64 rate_ns;
	__u32 forked; /* counted in the job's forks */
	__u32 has_forked;
};

/* hw_braked: what BPF has suspended and user space has yet to resume, by highwater's pid. */
struct hw_brake {
	__u32 slot;
	__u32 unused;
	/* at the brake. The kill line is the margin above this, or above the next */
	__s64 rss_bytes;
	__s64 unmapped_bytes; /* shmem_bytes + copied_bytes */
};

/* What one process has allocated on a CPU, and has yet to be added to its entry in hw_procs. */
struct hw_cpu_buffer {
	__u32 tgid;
	__u32 slot;
	__u64 start_ns;
	__u64 job;
	__s64 copy_bytes;
	__s64 gross_bytes;
	__s64 shmem_bytes; /* part of gross_bytes */
};

/* hw_cpus: all that is written at every page fault. Each CPU has its own. */
struct hw_cpu {
	__u64 address_space; /* the last one that rss_stat has followed here, */
	__s64 rss_bytes;     /* and its size then */
	__u32 writer;	     /* the thread whose last fault here was a write to a present page */
	__u32 unused;
	struct hw_cpu_buffer batch;
};

/* A record of hw_samples or hw_alarms. It only points at a slot: the facts are in hw_jobs. */
struct hw_event {
	__u64 job; /* 0 for reclaim, which belongs to no job */
	__u32 slot;
	enum cause cause;
};
