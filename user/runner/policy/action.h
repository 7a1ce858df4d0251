/* All that the policy decides, with the figures behind it. A trace stores each one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum action_kind {
	/* count is the attempt, from 1; usage_bytes is reserved; limit_bytes is the cap */
	ACTION_START,
	ACTION_GRANT,	/* limit_bytes is the line for all jobs together */
	ACTION_MEASURE, /* exactly: the job, or all of them if it is 0 */
	ACTION_HOLD,	/* count is the number of queued jobs */
	ACTION_RELEASE,
	ACTION_PAUSE,
	ACTION_RESUME,
	ACTION_STOP, /* SIGTERM, with a kill line at kill_bytes; count is the job's stops so far */
	ACTION_KILL,
	ACTION_SURVIVOR, /* something has outlived SIGKILL */
	/* like the next, but the job goes on, and limit_bytes is its new reservation */
	ACTION_REQUEUE,
	ACTION_FINISH,	   /* the job is over: count is the attempt, and usage_bytes its peak */
	ACTION_GIVE_UP,	   /* other programs leave no room, so the run ends */
	ACTION_SHMEM_LEFT, /* a stop has not freed this much */
	ACTION_SPLIT, /* the job keeps its first `items`, and the rest become the job `other` */
	/* pressure has held an idle run for too long, so one job at a time may start */
	ACTION_ESCAPE,
	ACTION_HALT, /* --halt: count jobs have ended as this one has */
	ACTION_KINDS,
};

enum reason {
	REASON_NONE,
	REASON_PROJECTION,  /* usage would pass the budget within two polls */
	REASON_RESERVATION, /* the next job's reservation does not fit */
	REASON_SWAP,	    /* nor does its swap, */
	REASON_HUGETLB,	    /* or its huge pages */
	REASON_PRESSURE,
	REASON_PACING, /* nothing has been measured yet */
	REASON_ALONE,  /* a job runs, or waits to run, alone */
	REASON_BUDGET, /* usage has reached the budget */
	REASON_ROOM,   /* the older job `other` needs room */
	REASON_OTHERS, /* other programs have taken the memory */
	REASON_MAX_WAIT,
	REASON_CAP,
	REASON_TOO_BIG,
	REASON_KILL_LINE,
	REASON_OOM,   /* the kernel has killed a process */
	REASON_GRACE, /* SIGTERM has had its time */
	REASON_SURVIVOR,
	REASON_FALSE_ALARM, /* the measurement did not bear out the brake */
	REASON_SUSPEND,
	REASON_INTERRUPT,
	REASON_LEFTOVERS,
	REASON_TIMEOUT,
	REASON_DONE,
	REASON_FAILED,
	REASON_DAEMON, /* highwaterd has chosen the job */
	REASONS,
};

enum fate {
	FATE_NONE,
	FATE_REQUEUE,
	FATE_REQUEUE_ALONE,
	FATE_REQUEUE_UNCOUNTED,
	FATE_REQUEUE_GROWN, /* with a cap of grown_bytes */
	FATE_SPLIT,
	FATE_FINISH,
	FATES,
};

struct action {
	enum action_kind kind;
	enum reason reason;
	enum fate fate; /* of a stop: what follows it */
	uint64_t job;
	uint64_t other;
	uint64_t count;
	uint64_t items;
	uint64_t pressure;
	uint64_t status;
	uint64_t usage_bytes;
	uint64_t limit_bytes;
	uint64_t shmem_bytes;
	uint64_t grown_bytes;
	uint64_t kill_bytes;
	uint64_t ceiling_bytes; /* the largest budget that the host has had room for */
	uint64_t duration_ns;
	uint64_t cpu_ns;
	bool was_split;
	bool repeated; /* of a hold: there has been one for this reason since the last start */
};
