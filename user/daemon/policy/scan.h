/*
 * One scan of the host: plain records of its cgroups and processes. The sensor fills in what the
 * kernel says, growth.c and history.c add what earlier scans show, holdings.c books shared memory,
 * and the policy reads the result. A trace stores every member except `raw`.
 */
#pragma once

#include "daemon/policy/id_map.h"

#define SCAN_MAX_CGROUPS 1024
#define SCAN_MAX_PROCESSES 1536

/* A process's name has 15 bytes, and each may need four once it is escaped. */
#define PROCESS_NAME_BYTES 64
#define CGROUP_NAME_BYTES 104
#define CGROUP_PATH_BYTES 384

/* What the operator wants for a cgroup and for everything below it. */
enum preference {
	PREFERENCE_NONE,
	PREFERENCE_FIRST,
	PREFERENCE_LAST,
	PREFERENCE_NEVER,
	PREFERENCES,
};

/* Memory that is known only for a cgroup, and not for a process. */
enum pool {
	POOL_SHMEM,  /* in memory or in swap */
	POOL_KERNEL, /* with locked files, but without page tables and kernel stacks */
	POOLS,
};

struct figures {
	uint64_t usage_bytes; /* all that reclaim cannot drop. A cgroup's includes its children */
	uint64_t frees_bytes; /* the same, without shmem */
	uint64_t joint_bytes; /* nameless shmem that is freed if this node's whole subtree goes */

	/* These cover the node alone. For a cgroup, that is what no process accounts for. */
	uint64_t growth_bytes; /* its new highs, since it last stood still */
	uint64_t recent_bytes; /* its part of the very latest growth on the host */
	uint64_t streak_bytes; /* a rise that is going on, even below an earlier high */
	uint64_t past_bytes;   /* the rise of the last minutes, even if that has ended */

	uint64_t leak_bytes;	  /* a steady rise that is still setting new highs */
	uint64_t projected_bytes; /* what that rise will add in the next ten minutes */
	uint64_t suspected_bytes; /* the same projection, from too short a history to rely on */
};

struct cgroup_record {
	uint64_t id;
	uint64_t parent; /* the index of an earlier record. The root is record 0 */
	uint64_t owner_uid;
	struct figures figures;
	uint64_t protection_bytes;  /* the greater of memory.min and memory.low */
	uint64_t limit_bytes;	    /* memory.max, with the swap that it may use, or 0 */
	uint64_t usual_bytes;	    /* see usual.h */
	uint64_t pressure;	    /* as in struct room */
	bool is_at_limit;	    /* at memory.high or memory.max */
	enum preference configured; /* by a section of the configuration file */
	bool configured_whole;
	bool oom_group, oomd_avoid, oomd_omit;
	bool is_boundary; /* the root, the guarded cgroup, or one between them */
	char name[CGROUP_NAME_BYTES];

	struct {
		bool is_accounted; /* the memory controller has supplied its figures */
		bool never_pauses;
		uint64_t pool_bytes[POOLS];
		uint64_t swapped_bytes; /* what is in swap, or is on its way there */
		uint64_t cache_bytes,
			refault_bytes; /* its file cache, and all that it has reread */
		uint64_t leak_ns;      /* how long leak_bytes took */
	} raw;
};

/* On a crowded host, the small children of one parent in one cgroup share a record. */
struct process_record {
	uint64_t pid, start_ticks, uid;
	uint64_t parent_pid, process_group;
	uint64_t reaper_pid; /* if it is part of a runner's job */
	uint64_t cgroup;     /* the index of its record */
	uint64_t siblings;   /* how many more processes share this record */
	uint64_t weight;     /* 1000 + oom_score_adj */
	struct figures figures;
	uint64_t table_bytes, stack_bytes;  /* in its usage: page tables and kernel stacks */
	uint64_t shmem_bytes, kernel_bytes; /* in its usage: its part of each pool, by estimate */
	uint64_t locked_bytes;		    /* at most this much of kernel_bytes is locked files */
	uint64_t shared_bytes;		    /* not in its usage: pages that its parent has too */
	uint64_t file_bytes;		    /* nameless shmem that only it holds */
	uint64_t adopted_bytes;		    /* the part of that which another process has written */
	/* Its growth into a shared segment, and how much of that segment is still empty. */
	uint64_t bounded_bytes, to_bound_bytes;
	uint64_t rate_bytes_per_s;
	bool excluded; /* pid 1, the daemon, or oom_score_adj -1000 */
	bool ignored, preferred, avoided;
	bool has_terminal, started_by_systemd;
	bool is_fork;	  /* it has not called exec */
	bool is_snapshot; /* most of its usage is old pages that its parent has since written to */
	bool is_init;	  /* pid 1 of a container */
	bool ending;	  /* it is exiting, or has been told to */
	char name[PROCESS_NAME_BYTES];

	struct {
		uint64_t cgroup_id;
		uint64_t own_bytes;   /* the part of its usage that it did not inherit */
		uint64_t plain_bytes; /* the anonymous part of that, without copies */
		uint64_t swapped_bytes;
		uint64_t fresh_bytes; /* the most that it can have gained since the last scan */
		/* By it and its ended children, since the last scan. Some may be free again. */
		uint64_t allocated_bytes[POOLS];
		uint64_t segment_id, segment_bytes; /* the shared segment that it last added to */
		uint64_t writer; /* the index of the cgroup that has written adopted_bytes */
		uint64_t age_ns, idle_ns; /* since it started, and since it last grew */
		uint64_t pause_ns;	  /* the longest recent wait between two steps of growth */
		bool is_shared;
	} raw;
};

struct scan {
	size_t cgroup_count, process_count;
	struct cgroup_record cgroups[SCAN_MAX_CGROUPS];
	struct process_record processes[SCAN_MAX_PROCESSES];
	struct id_map by_pid;
};

void scan_clear(struct scan *scan);

/* Both return the stored copy, or NULL if the scan is full. */
struct cgroup_record *scan_add_cgroup(struct scan *scan, const struct cgroup_record *cgroup);
struct process_record *scan_add_process(struct scan *scan, const struct process_record *process);

/* Call after the last process has been added, and before the next function. */
void scan_index_processes(struct scan *scan);

/* Returns the index of the record, or ID_MAP_NONE. */
size_t scan_find_process(const struct scan *scan, uint64_t pid);

/* The index of a process's cgroup. It is in range even if a trace says otherwise. */
size_t scan_cgroup_of(const struct scan *scan, const struct process_record *process);

/* Writes the path as /proc/PID/cgroup shows it. What does not fit is cut off at the end. */
void scan_cgroup_path(const struct scan *scan, size_t cgroup, char path[CGROUP_PATH_BYTES]);

/* Keys that identify the same cgroup or process in every scan. They are never 0. */
uint64_t scan_cgroup_key(const struct cgroup_record *cgroup);
uint64_t scan_process_key(const struct process_record *process);
