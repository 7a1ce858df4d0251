/* What the daemon's policy learns and decides. A trace stores each one, so add fields; never reuse.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cause.h"

/* A process's name has 15 bytes, and each may need four once it is escaped. */
#define DAEMON_NAME_BYTES 64
#define DAEMON_CGROUP_BYTES 256

enum victim_kind {
	VICTIM_PROCESS, /* also a group that may not be stopped whole */
	VICTIM_SERVICE,
	VICTIM_JOB, /* of a highwater runner */
	VICTIM_SLURM_JOB,
	VICTIM_KINDS,
};

/* A process, or the processes of one cgroup or job, with the one of them that matters most. */
struct candidate {
	enum victim_kind unit;
	uint64_t group; /* the cgroup's id, or the pid of a job's reaper */
	uint64_t processes;
	uint64_t usage_bytes;  /* with swap, and with the shmem that it created */
	uint64_t growth_bytes; /* how much of that came in a run of growth that is still going on */

	uint64_t pid, start_ticks, uid;
	uint64_t own_usage_bytes, own_growth_bytes, own_shmem_bytes, rate_bytes_per_s;
	uint64_t weight; /* 1000 + oom_score_adj */
	bool preferred, avoided;
	char name[DAEMON_NAME_BYTES];
	char cgroup[DAEMON_CGROUP_BYTES];
};

/* A measurement of the host, or of the guarded cgroup. */
struct room {
	uint64_t available_bytes;
	uint64_t swap_free_bytes, swap_total_bytes;
	uint64_t shmem_bytes;
	uint64_t pressure; /* PSI's `full avg10`, in hundredths of a percent */
};

enum daemon_observation_kind {
	/* room, cause, grown_bytes since the last; during a stop, candidate has what is left of the
	 * victim */
	DAEMON_SAW_ROOM,
	/* The brake has suspended candidate. */
	DAEMON_SAW_BRAKE,
	/* One of the likeliest candidates in a scan... */
	DAEMON_SAW_CANDIDATE,
	/* ...which ends like DAEMON_SAW_ROOM, with the growth of everybody, excluded or not, in
	 * candidate */
	DAEMON_SAW_SCAN,
	/* BPF has killed a process of the victim, at its kill line. room is the last one. */
	DAEMON_SAW_KILL,
	DAEMON_OBSERVATION_KINDS,
};

struct daemon_observation {
	enum daemon_observation_kind kind;
	enum cause cause;
	uint64_t time_ns; /* since the epoch, by a clock that is set only at the daemon's start */
	uint64_t grown_bytes;
	struct room room;
	struct candidate candidate;
};

enum daemon_action_kind {
	/* Wake after wake_bytes of growth. The line is limit_bytes away. With a reason, the brake
	 * is armed */
	DAEMON_GRANT,
	DAEMON_SCAN,
	DAEMON_PAUSE,  /* BPF has done it */
	DAEMON_RESUME, /* all that is paused */
	DAEMON_STOP,   /* SIGTERM, with a kill line limit_bytes above each process */
	DAEMON_KILL,
	DAEMON_GONE,
	DAEMON_SURVIVOR,
	DAEMON_SPARE, /* no stop would help, so the reserve is limit_bytes until memory is back */
	DAEMON_ACTION_KINDS,
};

enum daemon_reason {
	DAEMON_NO_REASON,
	DAEMON_PROJECTION,
	DAEMON_RESERVE,
	DAEMON_THRASHING,
	DAEMON_CRITICAL, /* memory and swap are under the lines for SIGKILL */
	DAEMON_GRACE,
	DAEMON_KILL_LINE,
	DAEMON_SHMEM,
	DAEMON_NO_VICTIM,
	DAEMON_RUNNER, /* the cause is a job, and its runner has the first turn */
	DAEMON_REASONS,
};

struct daemon_action {
	enum daemon_action_kind kind;
	enum daemon_reason reason;
	uint64_t limit_bytes, wake_bytes;
	uint64_t reserve_bytes;
	uint64_t duration_ns;
	struct room room;
	struct candidate candidate;
};
