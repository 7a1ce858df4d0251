/* What the daemon's policy learns and decides. A trace stores each one, so add fields; never reuse.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cause.h"

/* A process's name has 15 bytes, and each may need four once it is escaped. */
#define GUARD_NAME_BYTES 64
#define GUARD_CGROUP_BYTES 256

enum guard_unit {
	UNIT_PROCESS, /* also a group that may not be stopped whole */
	UNIT_SERVICE,
	UNIT_JOB, /* of a highwater runner */
	UNIT_SLURM_JOB,
	UNITS,
};

/* A process, or the processes of one cgroup or job, with the one of them that matters most. */
struct suspect {
	enum guard_unit unit;
	uint64_t group; /* the cgroup's id, or the pid of a job's reaper */
	uint64_t processes;
	uint64_t usage_bytes;  /* with swap, and with the shmem that it created */
	uint64_t growth_bytes; /* how much of that came in a run of growth that is still going on */

	uint64_t pid, start_ticks, uid;
	uint64_t own_usage_bytes, own_growth_bytes, own_shmem_bytes, rate_bytes_per_s;
	uint64_t weight; /* 1000 + oom_score_adj */
	bool preferred, avoided;
	char name[GUARD_NAME_BYTES];
	char cgroup[GUARD_CGROUP_BYTES];
};

/* A measurement of the host, or of the guarded cgroup. */
struct guard_room {
	uint64_t available_bytes;
	uint64_t swap_free_bytes, swap_total_bytes;
	uint64_t shmem_bytes;
	uint64_t pressure; /* PSI's `full avg10`, in hundredths of a percent */
};

enum guard_observation_kind {
	/* room, cause, grown_bytes since the last; during a stop, suspect has what is left of the
	 * victim */
	GUARD_SAW_ROOM,
	/* The brake has suspended suspect. */
	GUARD_SAW_BRAKE,
	/* One of the likeliest suspects in a census... */
	GUARD_SAW_SUSPECT,
	/* ...which ends like GUARD_SAW_ROOM, with the growth of everybody, excluded or not, in
	 * suspect */
	GUARD_SAW_CENSUS,
	/* BPF has killed a process of the victim, at its kill line. room is the last one. */
	GUARD_SAW_KILL,
	GUARD_OBSERVATION_KINDS,
};

struct guard_observation {
	enum guard_observation_kind kind;
	enum cause cause;
	uint64_t time_ns; /* since the epoch, by a clock that is set only at the daemon's start */
	uint64_t grown_bytes;
	struct guard_room room;
	struct suspect suspect;
};

enum guard_action_kind {
	/* Wake after wake_bytes of growth. The line is limit_bytes away. With a reason, the brake
	 * is armed */
	GUARD_GRANT,
	GUARD_CENSUS,
	GUARD_PAUSE,  /* BPF has done it */
	GUARD_RESUME, /* all that is paused */
	GUARD_STOP,   /* SIGTERM, with a kill line limit_bytes above each process */
	GUARD_KILL,
	GUARD_GONE,
	GUARD_SURVIVOR,
	GUARD_SPARE, /* no stop would help, so the reserve is limit_bytes until memory is back */
	GUARD_ACTION_KINDS,
};

enum guard_reason {
	GUARD_NO_REASON,
	GUARD_PROJECTION,
	GUARD_RESERVE,
	GUARD_THRASHING,
	GUARD_CRITICAL, /* memory and swap are under the lines for SIGKILL */
	GUARD_GRACE,
	GUARD_KILL_LINE,
	GUARD_SHMEM,
	GUARD_NO_VICTIM,
	GUARD_RUNNER, /* the cause is a job, and its runner has the first turn */
	GUARD_REASONS,
};

struct guard_action {
	enum guard_action_kind kind;
	enum guard_reason reason;
	uint64_t limit_bytes, wake_bytes;
	uint64_t reserve_bytes;
	uint64_t duration_ns;
	struct guard_room room;
	struct suspect suspect;
};
