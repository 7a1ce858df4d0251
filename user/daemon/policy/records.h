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

/* The rule that has chosen a victim. victim.c applies them, and docs/victims.md states them. */
enum victim_rule {
	RULE_NONE,
	RULE_FIRST,
	RULE_GROWTH,
	RULE_RESERVATION,
	RULE_EARLIER,
	RULE_RISING,
	RULE_LARGEST,
	VICTIM_RULES,
};

enum memory_kind {
	MEMORY_ANONYMOUS,
	MEMORY_SNAPSHOT,
	MEMORY_SHMEM,
	MEMORY_DELETED, /* files that another process has written */
	MEMORY_TABLES,
	MEMORY_STACKS,
	MEMORY_LOCKED,
	MEMORY_KERNEL,
	MEMORY_UNACCOUNTED, /* a cgroup is charged for it, but none of its processes shows it */
	MEMORY_KINDS,
};

/* One or more processes that could be stopped together. */
struct candidate {
	enum victim_kind kind;
	uint64_t group; /* the cgroup's id, or the pid of a job's reaper */
	uint64_t processes;
	uint64_t usage_bytes; /* what stopping them frees */
	uint64_t growth_bytes;
	uint64_t leak_bytes;		      /* the part of the growth that was slow and steady */
	uint64_t ahead_bytes;		      /* what that will add in the next ten minutes */
	uint64_t bounded_bytes;		      /* the part of those that has a bound which fits */
	uint64_t reserved_bytes, usual_bytes; /* of their cgroup */
	enum memory_kind memory;	      /* what most of it is */

	/* What the rule has compared, and how much of that it takes for a stop. */
	enum victim_rule rule;
	uint64_t score_bytes, least_bytes;

	/* The process that matters most. */
	uint64_t pid, start_ticks, uid;
	uint64_t weight; /* 1000 + oom_score_adj */
	uint64_t own_usage_bytes, rate_bytes_per_s;
	char name[PROCESS_NAME_BYTES];
	char cgroup[CGROUP_PATH_BYTES]; /* the whole victim's, or else that process's */

	bool preferred, avoided;

	/* Only for a victim. */
	uint64_t mapped_bytes; /* the processes' own memory, even if a fork shares it */
	uint64_t leaves_bytes; /* shmem that they have created, and that will outlive them */
	uint64_t main_pid;     /* of a service or container, if that is among the processes */
	uint64_t left_parent;  /* the pid of a parent in the same cgroup that is not stopped */
	char parent_name[PROCESS_NAME_BYTES];
};

#define PAUSES_MAX 16

/* The first processes that the brake has held during one shortage. */
struct pause_list {
	size_t count;
	struct pause {
		uint64_t pid, uid, duration_ns;
		bool was_suspended; /* with SIGSTOP */
		char name[PROCESS_NAME_BYTES];
	} all[PAUSES_MAX];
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

/* A smaller compiler is followed only if it was held at its exec. */
#define COMPILER_LEAST_BYTES (2 * MIB)

/* Of the episode so far. The first three count compilers. */
struct requeue_cost {
	uint64_t rewinds, pauses, holds;
	uint64_t lost_cpu_ns;
};

/* The compilers that may be requeued: see compilers.h. */
struct compiler_summary {
	uint64_t working, waiting, rewinding, paused, may_yield; /* how many */
	uint64_t usage_bytes;
	uint64_t ahead_bytes; /* what those that work are expected to take yet */
	uint64_t next_bytes;  /* and the first that waits */
	struct requeue_cost cost;
};

enum daemon_observation_kind {
	/* Has room, cause and grown_bytes. During a stop, candidate is the victim's remainder. */
	DAEMON_SAW_ROOM,
	/* The brake holds the process in candidate. */
	DAEMON_SAW_BRAKE,
	/* Like DAEMON_SAW_ROOM, with a scan. candidate is the largest compiler. */
	DAEMON_SAW_SCAN,
	/* BPF has killed a process of the victim at its kill line. room is the last measurement. */
	DAEMON_SAW_KILL,
	/* The outcome of DAEMON_STOP or DAEMON_KILL. room is the last measurement. */
	DAEMON_SAW_SIGNALS,
	DAEMON_OBSERVATION_KINDS,
};

struct daemon_observation {
	enum daemon_observation_kind kind;
	enum cause cause;
	uint64_t time_ns;     /* since 1970, by a clock that is set only when the daemon starts */
	uint64_t grown_bytes; /* since the last measurement: BPF's count, or the fall in room */
	bool parked;	      /* DAEMON_SAW_BRAKE: by ptrace, and not by SIGSTOP */
	struct room room;
	struct signal_outcome outcome;
	struct candidate candidate;
	struct compiler_summary compilers; /* with a scan, and during an episode of requeuing */
	const struct scan *scan;
};

enum daemon_action_kind {
	DAEMON_GRANT, /* Move BPF's lines. With a reason, arm the brake too */
	DAEMON_SCAN,
	DAEMON_PAUSE,  /* Reports what the brake has done */
	DAEMON_RESUME, /* Resume everything that the brake holds */
	DAEMON_STOP,   /* Send SIGTERM, and give each process a kill line */
	DAEMON_KILL,
	DAEMON_REQUEUE,	 /* An episode begins, so hold new compilers. candidate is the largest */
	DAEMON_YIELD,	 /* Rewind or pause the youngest compilers, with compiler_bytes together */
	DAEMON_ADMIT,	 /* Let the next compiler go on, and more if all fit in compiler_bytes */
	DAEMON_REQUEUED, /* The episode is over */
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
	DAEMON_RUNNER,	    /* the cause is a job, and its runner gets the chance to act first */
	DAEMON_PROTECTED,   /* what grows may not be stopped */
	DAEMON_EXCUSED,	    /* what grows is within a bound, its reservation or its usual size */
	DAEMON_UNACCOUNTED, /* memory is going that no process accounts for */
	DAEMON_OWN_LIMIT,   /* the pressure is that of a cgroup at its own limit */
	DAEMON_SNAPSHOT,    /* the victim grows whenever its parent writes */
	DAEMON_TURNS,	    /* the brake is part of an episode of requeuing */
	DAEMON_KERNEL,	    /* the kernel's OOM killer has acted, and not the daemon */
	DAEMON_REASONS,
};

/* The members of each union share one key in a trace. */
struct daemon_action {
	enum daemon_action_kind kind;
	enum daemon_reason reason;
	union {
		uint64_t line_distance_bytes; /* GRANT: the growth that reaches the reserve */
		uint64_t margin_bytes;	      /* STOP, KILL: the growth allowed after SIGTERM */
		uint64_t compiler_bytes;      /* YIELD, ADMIT */
	};
	uint64_t wake_bytes; /* GRANT: the growth that wakes the daemon */
	uint64_t reserve_bytes;
	union {
		uint64_t paused_ns;	/* RESUME: how long the brake was on */
		uint64_t since_stop_ns; /* KILL, KILLED, GONE, SURVIVOR */
		uint64_t episode_ns;	/* REQUEUED */
	};
	bool parked; /* PAUSE */
	struct room room;
	struct signal_outcome outcome; /* STOPPED, KILLED, NOT_SENT */
	struct requeue_cost cost;      /* REQUEUED */
	struct candidate candidate;
};
