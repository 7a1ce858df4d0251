/*
 * The policy's only input. Traces store these, so add new fields and never give an old one a new
 * meaning.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cause.h"
#include "rules/shares.h"

enum observation_kind {
	/*
	 * A new job: job, cap_bytes, swap_bytes (its swap limit), the reserved_ fields, exclusive,
	 * items and expected_bytes. Job numbers must increase, so a lower number means an older
	 * job.
	 */
	OBSERVED_SUBMIT,
	/* BPF's estimate: job, usage_bytes. No job is stopped on an estimate alone. */
	OBSERVED_SAMPLE,
	/*
	 * One job's measurement: job, usage_bytes, shmem_bytes, swap_bytes, peak_bytes, exact,
	 * lower_bound, braked, and cause if an alarm prompted it. Measurements come in rounds, and
	 * one of the next three kinds ends each round.
	 */
	OBSERVED_USAGE,
	/* Ends a round that an alarm or ACTION_MEASURE began: peak_bytes of all jobs together. */
	OBSERVED_MEASURED,
	/*
	 * Ends the round of each poll: peak_bytes, available_bytes, pressure, own_pressure, idle,
	 * blocked, and a job that rests: see policy_may_be_resting().
	 */
	OBSERVED_POLL,
	/* Ends a round that reclaim or a cgroup's limit began: as OBSERVED_POLL, plus cause. */
	OBSERVED_SHORTAGE,
	/*
	 * A process was killed at a kill line or by the OOM killer: job, cause, and usage_bytes as
	 * a lower bound.
	 */
	OBSERVED_KILLED,
	/* The command has exited, and left processes behind: job. */
	OBSERVED_EXITED,
	/*
	 * Every process of the attempt is gone: job, status, cpu_ns, peak_bytes, shmem_bytes,
	 * reaper_died, irreversible, and the swap_bytes of a page-out that was still under way.
	 */
	OBSERVED_ENDED,
	/* The time that policy_deadline_ns() asked for. */
	OBSERVED_DEADLINE,
	/* Ctrl-Z, and fg. */
	OBSERVED_SUSPEND,
	OBSERVED_CONTINUE,
	/* The run must end. A second interrupt sends SIGKILL without waiting for --grace. */
	OBSERVED_INTERRUPT,
	/* highwaterd is stopping this job to protect the host: job. */
	OBSERVED_EVICTED,
	/*
	 * `highwater control`, with slots, budget_bytes, nothing, and job. If a signal has asked
	 * for the drain, it is in status.
	 */
	OBSERVED_SET_SLOTS,
	OBSERVED_SET_BUDGET,
	OBSERVED_DRAIN,
	OBSERVED_CANCEL,
	/* A step's client has gone or was told to end, so the step no longer counts: job. */
	OBSERVED_WITHDRAWN,
	/* The attempt's effects have been looked at: job, irreversible, held_still. */
	OBSERVED_LOOKED,
	/*
	 * The answer to ACTION_PAGE_OUT: job, the usage_bytes that are left, paged_bytes, and the
	 * swap_bytes that were written in duration_ns.
	 */
	OBSERVED_PAGED_OUT,
	/* A unit has been sent a signal that asks it to end: job, or 0 for every unit. */
	OBSERVED_SIGNALLED,
	OBSERVED_KINDS,
};

struct observation {
	enum observation_kind kind;
	enum cause cause;
	uint64_t time_ns; /* since the run began */
	uint64_t job;
	uint64_t usage_bytes;
	uint64_t shmem_bytes; /* part of usage; after the end, what the attempt has left behind */
	uint64_t swap_bytes;  /* at the end of a round, the host's free swap */
	/* by how much the job's usage would rise if all that was paged out came back */
	uint64_t paged_bytes;
	uint64_t duration_ns;
	uint64_t peak_bytes;
	uint64_t available_bytes;
	uint64_t cap_bytes; /* 0 for none */
	uint64_t reserved_bytes, reserved_swap_bytes, reserved_hugetlb_bytes;
	uint64_t items;		 /* 0 means 1 */
	uint64_t expected_bytes; /* its peak in an earlier run, or 0 */
	uint64_t pressure;	 /* PSI's `some avg10`, in hundredths of a percent */
	uint64_t own_pressure;	 /* the highest pressure of any job that is at its own cap */
	uint64_t cpu_ns;
	uint64_t status; /* as from wait() */
	uint64_t slots, budget_bytes;
	bool reaper_died; /* so the attempt was killed, and its status is not known */
	bool exclusive;
	bool exact;	  /* shared pages counted once and lazily freed ones left out */
	bool lower_bound; /* an exact measurement was tried, and this much is certain */
	bool braked;	  /* the brake has come on since the last measurement */

	bool irreversible; /* the attempt is past the point of no return */
	bool held_still;   /* the answer to ACTION_LOOK: it can do nothing more before a stop */

	/* With OBSERVED_SUBMIT. */
	bool limits_page_out; /* its swap_bytes bound what highwater may page out too */
	bool needs_look;      /* whether it can be repeated depends on what it has done */
	bool unrepeatable;    /* it may be paused, but cannot be run again */
	/* a process of the root that is running already. parent_job is the unit above it */
	bool is_unit;
	bool is_root; /* the command that starts the other jobs, with all else that it starts */
	uint64_t
		parent_job; /* a job that waits for this one, as an LTO link does for its workers */
	uint64_t parent_pid; /* of a unit */
	/* With OBSERVED_POLL: how many jobs that the root has started wait for their turn. */
	uint64_t waiting_steps;
	struct share share; /* with OBSERVED_POLL */
	/* With OBSERVED_POLL, if policy_wants_activity(). */
	bool spinning; /* those that run may only be waiting for others */
	bool idle;     /* no thread of any job is running */
	bool blocked;  /* and none waits for a timer or a device */

	/* With OBSERVED_USAGE and OBSERVED_ENDED. Each stays set for the rest of the attempt. */
	bool unpausable;	 /* a growing thread could be neither parked nor frozen */
	bool failure_is_suspect; /* the brake could have made it fail, but not succeed wrongly */
	bool disturbed; /* the attempt could see the brake, so its result cannot be trusted */
};
