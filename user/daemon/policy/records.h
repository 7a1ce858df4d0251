/* The observations and actions of the daemon's policy. Traces store these. */
#pragma once

#include "cause.h"
#include "daemon/policy/scan.h"

enum victim_kind {
	VICTIM_PROCESS,
	VICTIM_SERVICE, /* a whole cgroup */
	VICTIM_JOB,	/* of a highwater runner */
	VICTIM_SLURM_JOB,
	VICTIM_GROUP, /* a process with its descendants, or a swarm of similar processes */
	VICTIM_KINDS,
};

/* One or more processes that could be stopped together. */
struct candidate {
	enum victim_kind kind;
	uint64_t group; /* the cgroup's id, or the pid of a job's reaper */
	uint64_t processes;
	uint64_t usage_bytes, growth_bytes;
	uint64_t leak_bytes;	 /* the part of its growth that was slow and steady */
	uint64_t unmapped_bytes; /* the shmem and kernel memory in its usage */

	/* The process that matters most. */
	uint64_t pid, start_ticks, uid;
	uint64_t own_usage_bytes, rate_bytes_per_s;
	char name[PROCESS_NAME_BYTES];
	char cgroup[CGROUP_PATH_BYTES]; /* the whole victim's, or else that process's */

	uint64_t main_pid;     /* of a systemd service, if that is among the processes */
	uint64_t left_parent;  /* the pid of a parent in the same cgroup that is not stopped */
	uint64_t ancestors[2]; /* the keys of the two nodes above it */
	bool preferred, avoided;
	bool moved_up; /* to the parent, because the last stop did not help */
	char parent_name[PROCESS_NAME_BYTES];
};

/* A measurement of the host, or of the guarded cgroup. */
struct room {
	uint64_t available_bytes;
	uint64_t swap_free_bytes, swap_total_bytes;
	uint64_t shmem_bytes;
	uint64_t pressure; /* PSI's `full avg10`, in hundredths of a percent */
};

/* What became of the signals for a victim. */
struct signal_outcome {
	uint64_t sent, failed; /* processes. One that had already exited counts as neither */
	uint64_t error;	       /* the errno of the last failure */
};

enum daemon_observation_kind {
	/* Has room, cause and grown_bytes. During a stop, candidate is the victim's remainder. */
	DAEMON_SAW_ROOM,
	/* The brake holds the process in candidate. */
	DAEMON_SAW_BRAKE,
	/* Only in traces of version 1: a candidate that the sensor had already ranked. */
	DAEMON_SAW_CANDIDATE,
	/* Like DAEMON_SAW_ROOM, with a scan. If scan is NULL, candidate is the only choice. */
	DAEMON_SAW_SCAN,
	/* BPF has killed a process of the victim at its kill line. room is the last measurement. */
	DAEMON_SAW_KILL,
	/* The outcome of DAEMON_STOP or DAEMON_KILL. room is the last measurement. */
	DAEMON_SAW_SIGNALS,
	/* Only in traces: the records of the next DAEMON_SAW_SCAN. */
	DAEMON_SAW_CGROUP,
	DAEMON_SAW_PROCESS,
	DAEMON_OBSERVATION_KINDS,
};

struct daemon_observation {
	enum daemon_observation_kind kind;
	enum cause cause;
	uint64_t time_ns;     /* since 1970, by a clock that is set only when the daemon starts */
	uint64_t grown_bytes; /* since the last measurement, by BPF's count */
	bool parked;	      /* DAEMON_SAW_BRAKE: by ptrace, and not by SIGSTOP */
	struct room room;
	struct signal_outcome outcome;
	struct candidate candidate;
	const struct scan *scan;
};

enum daemon_action_kind {
	DAEMON_GRANT, /* Move BPF's lines. With a reason, arm the brake too */
	DAEMON_SCAN,
	DAEMON_PAUSE,  /* Reports what the brake has done */
	DAEMON_RESUME, /* Resume everything that the brake holds */
	DAEMON_STOP,   /* Send SIGTERM, and give each process a kill line */
	DAEMON_KILL,
	/* The rest are only reports. */
	DAEMON_GONE,
	DAEMON_SURVIVOR,
	DAEMON_SPARE,	  /* Nothing is stopped, and the reserve is lowered to reserve_bytes */
	DAEMON_RUNNER_UP, /* Comes before DAEMON_STOP, once for each of the next best candidates */
	DAEMON_STOPPED,	  /* DAEMON_STOP has reached a process */
	DAEMON_KILLED,	  /* DAEMON_KILL has reached a process */
	DAEMON_NOT_SENT,  /* The signal has reached no process, or some have refused it */
	DAEMON_ACTION_KINDS,
};

enum daemon_reason {
	DAEMON_NO_REASON,
	DAEMON_PROJECTION,
	DAEMON_RESERVE,
	DAEMON_THRASHING,
	DAEMON_CRITICAL, /* memory and swap are below the lines for SIGKILL */
	DAEMON_GRACE,
	DAEMON_KILL_LINE,
	DAEMON_SHMEM,
	DAEMON_NO_VICTIM,
	DAEMON_RUNNER,	  /* the cause is a job, and its runner gets the chance to act first */
	DAEMON_PROTECTED, /* what grows may not be stopped */
	DAEMON_REASONS,
};

/* The members of each union share one key in a trace. */
struct daemon_action {
	enum daemon_action_kind kind;
	enum daemon_reason reason;
	union {
		uint64_t line_distance_bytes; /* GRANT: the growth that reaches the reserve */
		uint64_t margin_bytes;	      /* STOP, KILL: the growth allowed after SIGTERM */
	};
	uint64_t wake_bytes; /* GRANT: the growth that wakes the daemon */
	uint64_t reserve_bytes;
	union {
		uint64_t paused_ns;	/* RESUME: how long the brake was on */
		uint64_t since_stop_ns; /* KILL, KILLED, GONE, SURVIVOR */
	};
	bool parked; /* PAUSE */
	struct room room;
	struct signal_outcome outcome; /* STOPPED, KILLED, NOT_SENT */
	struct candidate candidate;
};
