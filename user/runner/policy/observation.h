/* All that the policy learns of the world. A trace stores each one, so add fields; never reuse. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cause.h"

enum observation_kind {
	/*
	 * A new job: job, cap_bytes, swap_bytes (the most that it may have), the reserved_ fields,
	 * exclusive, items and expected_bytes. Numbers rise with each, and the lower is the older.
	 */
	OBSERVED_SUBMIT,
	/* The kernel's running estimate: job, usage_bytes. It never costs a job. */
	OBSERVED_SAMPLE,
	/*
	 * A measurement: job, usage_bytes, shmem_bytes, swap_bytes, peak_bytes, exact, braked, and
	 * the cause of an alarm that it answers. Others may follow it...
	 */
	OBSERVED_USAGE,
	/* ...until this ends the round: peak_bytes, of all jobs together. */
	OBSERVED_MEASURED,
	/* Ends the round of each poll: peak_bytes, available_bytes, pressure, own_pressure. */
	OBSERVED_POLL,
	/* Ends a round that reclaim or a cgroup's limit has called for: the same, and cause. */
	OBSERVED_SHORTAGE,
	/*
	 * A process met a kill line or the OOM killer: job, cause, and the least that usage_bytes
	 * was.
	 */
	OBSERVED_KILLED,
	/* The command has exited, and left processes behind: job. */
	OBSERVED_EXITED,
	/* Every process of the attempt is gone: job, status, cpu_ns, peak_bytes, shmem_bytes. */
	OBSERVED_ENDED,
	/* The time that policy_deadline_ns() asked for. */
	OBSERVED_DEADLINE,
	/* Ctrl-Z, and fg. */
	OBSERVED_SUSPEND,
	OBSERVED_CONTINUE,
	/* The run is to end. A second one cuts the grace short. */
	OBSERVED_INTERRUPT,
	/* The daemon is stopping this job, for the sake of the host: job. */
	OBSERVED_EVICTED,
	OBSERVED_KINDS,
};

struct observation {
	enum observation_kind kind;
	enum cause cause;
	uint64_t time_ns; /* since the run began */
	uint64_t job;
	uint64_t usage_bytes;
	uint64_t shmem_bytes; /* part of usage; after the end, what the attempt has left behind */
	uint64_t swap_bytes;
	uint64_t peak_bytes;
	uint64_t available_bytes;
	uint64_t cap_bytes; /* 0 for none */
	uint64_t reserved_bytes, reserved_swap_bytes, reserved_hugetlb_bytes;
	uint64_t items;		 /* 0 is 1 */
	uint64_t expected_bytes; /* its peak in an earlier run, or 0 */
	uint64_t pressure;	 /* PSI's `some avg10`, in hundredths of a percent */
	uint64_t own_pressure; /* the highest among jobs that are pressed against their own caps */
	uint64_t cpu_ns;
	uint64_t status; /* as from wait() */
	bool exclusive;
	bool exact;  /* shared pages counted once and lazily freed ones left out */
	bool braked; /* BPF has suspended a process since the last measurement */
};
