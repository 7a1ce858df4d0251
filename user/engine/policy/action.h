/* The policy's decisions, with the figures behind them. A trace stores each one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum action_kind {
	ACTION_START,
	ACTION_GRANT,	/* sets line_bytes, followers_line_bytes and unit_bytes */
	ACTION_MEASURE, /* requests an exact measurement of `job`, or of all jobs if 0 */
	ACTION_HOLD,	/* no new job starts */
	ACTION_RELEASE, /* ends a hold */
	ACTION_PAUSE,
	ACTION_RESUME,
	ACTION_STOP, /* SIGTERM, with a kill line at kill_bytes */
	ACTION_KILL,
	ACTION_SURVIVOR,   /* a process has outlived SIGKILL */
	ACTION_REQUEUE,	   /* an attempt has ended, and the job will run again */
	ACTION_FINISH,	   /* an attempt has ended, and the job is over */
	ACTION_GIVE_UP,	   /* other programs leave no room, so the run ends */
	ACTION_SHMEM_LEFT, /* a stopped job has left shmem_bytes behind */
	ACTION_SPLIT,	   /* the job keeps its first `items`, and the rest become new_job */
	ACTION_ESCAPE,	  /* after --pressure-grace, one job at a time may start despite pressure */
	ACTION_HALT,	  /* the condition of --halt is met */
	ACTION_DISTURBED, /* a disturbed attempt goes on, because it cannot be run again */
	ACTION_SET_SLOTS,
	ACTION_SET_BUDGET,   /* limit_bytes is the new budget */
	ACTION_DRAIN,	     /* no new job starts, and the run ends when the others have ended */
	ACTION_LOOK,	     /* asks whether the attempt may be repeated, before it is stopped */
	ACTION_IRREVERSIBLE, /* it may not, so from now on it is only paused */
	/* from now on the job counts toward the followers' line, and is braked there */
	ACTION_FOLLOW,
	ACTION_LEAD,	      /* it no longer does */
	ACTION_HOLD_SPAWNERS, /* lets those go that are held, and holds each that starts more */
	ACTION_FREE_SPAWNERS,
	/* with the figures of a stop, and a duration_ns of 0 if the job is pinned */
	ACTION_PAGE_OUT,
	ACTION_PAGED_OUT, /* it had own_bytes, and has usage_bytes left */
	/* the job needs room that idle jobs hold, and one will be ended after duration_ns */
	ACTION_STALLED,
	ACTION_KINDS,
};

enum reason {
	REASON_NONE,
	REASON_PROJECTION,  /* usage would pass the budget within two polls */
	REASON_RESERVATION, /* the next job's reservation does not fit */
	REASON_SWAP,	    /* the next job's swap does not fit */
	REASON_HUGETLB,	    /* the next job's huge pages do not fit */
	REASON_PRESSURE,
	REASON_PACING, /* nothing has been measured yet */
	REASON_ALONE,  /* a job runs, or waits to run, alone */
	REASON_BUDGET, /* usage has reached the budget */
	REASON_ROOM,   /* the older job needy_job needs room */
	REASON_OTHERS, /* other programs have taken the memory */
	REASON_MAX_WAIT,
	REASON_CAP,
	REASON_TOO_BIG,
	REASON_KILL_LINE,
	REASON_OOM,   /* the kernel has killed a process */
	REASON_GRACE, /* --grace has passed since SIGTERM */
	REASON_SURVIVOR,
	REASON_FALSE_ALARM, /* the brake came on, but its measured usage is within its limits */
	REASON_SUSPEND,
	REASON_INTERRUPT,
	REASON_LEFTOVERS,
	REASON_TIMEOUT,
	REASON_DONE,
	REASON_FAILED,
	REASON_DAEMON,		/* highwaterd has chosen the job */
	REASON_UNPAUSABLE,	/* the job would be paused, but cannot be */
	REASON_DISTURBED,	/* see struct observation */
	REASON_SUSPECT_FAILURE, /* the attempt has failed, and the brake may be the cause */
	REASON_REAPER_DIED,
	REASON_CANCELLED,
	REASON_NO_ROOM,	     /* jobs that cannot be run again hold the room, and none can go on */
	REASON_IRREVERSIBLE, /* the job would run again, but is past the point of no return */
	REASON_GIVE_WAY,     /* the room is kept for needy_job, because neither can be run again */
	REASON_PEERS,	     /* other runs have the room, or an older attempt of theirs needs it */
	REASONS,
};

/* What happens to a job after it has been stopped. */
enum after_stop {
	AFTER_STOP_NONE,
	AFTER_STOP_REQUEUE,
	AFTER_STOP_REQUEUE_ALONE,
	AFTER_STOP_REQUEUE_UNCOUNTED,
	AFTER_STOP_REQUEUE_GROWN, /* with a cap of grown_bytes */
	AFTER_STOP_SPLIT,
	AFTER_STOP_FINISH,
	AFTER_STOP_KINDS,
};

/* The members of each union share one key in a trace. The comments name the kinds that use them. */
struct action {
	enum action_kind kind;
	enum reason reason;
	enum after_stop after_stop; /* STOP, and REQUEUE without a stop */
	uint64_t job;
	union {
		uint64_t needy_job; /* STOP, PAUSE: the job that needs the room */
		uint64_t new_job;   /* SPLIT */
	};
	union {
		uint64_t attempt;     /* START, REQUEUE, FINISH: counts from 1 */
		uint64_t queued_jobs; /* HOLD, RELEASE */
		uint64_t stops;	      /* STOP: how many count toward --max-stops, with this one */
		uint64_t slots;	      /* SET_SLOTS */
		uint64_t ended_jobs;  /* HALT: how many have ended as this one has */
	};
	union {
		uint64_t usage_bytes;	 /* HOLD, PAUSE, RESUME, STOP, KILL, SURVIVOR */
		uint64_t reserved_bytes; /* START */
		uint64_t peak_bytes;	 /* REQUEUE, FINISH */
	};
	union {
		uint64_t limit_bytes; /* HOLD, PAUSE, RESUME, STOP: the limit that `reason` names */
		uint64_t cap_bytes;   /* START */
		uint64_t line_bytes;  /* GRANT */
		uint64_t next_reservation_bytes; /* REQUEUE */
		uint64_t room_bytes;		 /* GIVE_UP: what other programs leave */
	};
	union {
		uint64_t duration_ns; /* STOP, REQUEUE, FINISH: the running time, without pauses */
		uint64_t paused_ns;   /* RESUME */
		uint64_t grace_ns;    /* KILL */
		uint64_t stalled_ns;  /* GIVE_UP */
	};
	uint64_t items;
	uint64_t pressure;
	uint64_t status; /* as from wait() */
	uint64_t shmem_bytes;
	uint64_t grown_bytes; /* STOP: the next attempt's cap, with --grow */
	uint64_t kill_bytes;
	uint64_t ceiling_bytes;	       /* the largest budget that the host has had room for */
	uint64_t followers_line_bytes; /* GRANT: see right_of_way.c. 0 for none */
	uint64_t unit_bytes; /* GRANT: the size at which a process becomes a unit. 0 for never */
	uint64_t own_bytes;  /* STOP: the job's usage */
	/* PAGE_OUT, STOP: what paging the job out costs, or 0 if that cannot be done */
	uint64_t page_out_ns;
	uint64_t cpu_ns;
	bool limits_page_out;  /* PAGE_OUT */
	bool is_unit, is_root; /* STOP */
	bool was_split;
	bool irreversible; /* STOP, FINISH: the attempt is past the point of no return */
	bool unbraked;	   /* START, REQUEUE: only the kill line applies to the job from now on */
	bool repeated;	   /* HOLD: there has been a hold for this reason since the last start */
};

/*
 * Whether an attempt that ended for this reason was stopped for memory, or for what the brake did
 * to it. There is no default, so that the compiler asks about each new reason.
 */
static inline bool reason_is_stop(enum reason reason)
{
	switch (reason) {
	case REASON_PROJECTION:
	case REASON_BUDGET:
	case REASON_ROOM:
	case REASON_OTHERS:
	case REASON_PEERS:
	case REASON_MAX_WAIT:
	case REASON_CAP:
	case REASON_TOO_BIG:
	case REASON_KILL_LINE:
	case REASON_OOM:
	case REASON_DAEMON:
	case REASON_UNPAUSABLE:
	case REASON_DISTURBED:
	case REASON_SUSPECT_FAILURE:
	case REASON_NO_ROOM:
	case REASON_IRREVERSIBLE:
		return true;
	/* An attempt can also end for these. */
	case REASON_DONE:
	case REASON_FAILED:
	case REASON_TIMEOUT:
	case REASON_INTERRUPT:
	case REASON_LEFTOVERS:
	case REASON_REAPER_DIED:
	case REASON_CANCELLED:
	/* These explain only a hold, a pause, a resume or a kill. */
	case REASON_NONE:
	case REASON_RESERVATION:
	case REASON_SWAP:
	case REASON_HUGETLB:
	case REASON_PRESSURE:
	case REASON_PACING:
	case REASON_ALONE:
	case REASON_GRACE:
	case REASON_SURVIVOR:
	case REASON_FALSE_ALARM:
	case REASON_SUSPEND:
	case REASON_GIVE_WAY:
	case REASONS:
		break;
	}
	return false;
}

static inline bool action_ends_pause(const struct action *action)
{
	return action->kind == ACTION_RESUME || action->kind == ACTION_STOP ||
	       action->kind == ACTION_REQUEUE || action->kind == ACTION_FINISH;
}
