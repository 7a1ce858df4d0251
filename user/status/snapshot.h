/*
 * The state of a runner or the daemon at one moment. The struct is sent over a socket as raw bytes,
 * so any change to it must raise SNAPSHOT_VERSION. Its text is not escaped: the viewer does that.
 */
#pragma once

#include <stddef.h>

#include "base/util.h"

#define SNAPSHOT_VERSION 5

/* This many jobs fit in a socket's default buffer, so one non-blocking write sends them all. */
#define SNAPSHOT_MAX_JOBS 384

enum snapshot_state {
	SNAPSHOT_RUNNING,
	SNAPSHOT_PAUSED,
	SNAPSHOT_STOPPING,
	SNAPSHOT_QUEUED,
	SNAPSHOT_STATES,
};

/* A runner's job, or a process that the daemon watches. */
struct snapshot_job {
	uint64_t id; /* the job's number; 0 for a process, whose peak is not known */
	uint64_t pid;
	uint64_t state;
	uint64_t attempt;
	uint64_t usage_bytes, peak_bytes, projected_bytes, cap_bytes, paged_bytes;
	int64_t rate_bytes_per_s;
	char name[112];
	char reason[160]; /* why the job is not running */
};

#define SNAPSHOT_MAX_UNITS 10

/* One of the largest services that the daemon follows, or a large process that is in none. */
struct snapshot_unit {
	uint64_t uid; /* of a process */
	uint64_t is_process;
	uint64_t usage_bytes;
	uint64_t growth_bytes_per_hour, reserve_in_ns; /* both are 0 without a steady rise */
	char name[160];
	char warning[256]; /* empty if there is none */
};

#define SNAPSHOT_RULES 6

/* One of the rules by which the daemon chooses a victim. */
struct snapshot_rule {
	char name[16];
	uint64_t stops;
};

struct snapshot_totals {
	uint64_t version;
	uint64_t is_daemon;
	uint64_t uptime_ns, poll_ns;
	/*
	 * For the daemon, usage is total minus available memory, and the budget is total minus
	 * reserve.
	 */
	uint64_t usage_bytes, projected_bytes, peak_bytes, budget_bytes, reserve_bytes;
	uint64_t pressure; /* in hundredths of a percent */
	uint64_t in_state[SNAPSHOT_STATES];
	uint64_t paged_out, page_outs; /* how many jobs are now, and how often one has been */
	uint64_t done, failed, too_big, stops;
	uint64_t cpu_ns, lost_cpu_ns;
	uint64_t events_dropped, processes_untracked;
	uint64_t parks, freezes, suspensions; /* how often each brake has been used */
	uint64_t paused_ns; /* for which the daemon has held processes, added up */
	struct snapshot_rule rules[SNAPSHOT_RULES];
	uint64_t dry_stops, kernel_kills, incidents_unsaved;
	uint64_t unit_count;
	struct snapshot_unit units[SNAPSHOT_MAX_UNITS];
	char sensor[8];
	char command[256];
	char hold[160];	 /* why no job starts, or why the daemon is on alert */
	char error[256]; /* what the daemon has skipped in its configuration file */
};

struct snapshot {
	struct snapshot_totals totals;
	uint64_t count;
	struct snapshot_job jobs[SNAPSHOT_MAX_JOBS];
};

static inline size_t snapshot_size(uint64_t count)
{
	return offsetof(struct snapshot, jobs) + count * sizeof(struct snapshot_job);
}

/* Appends a zeroed job and returns it, or returns NULL if the list is full. */
struct snapshot_job *snapshot_add(struct snapshot *snapshot);

const char *snapshot_state_name(uint64_t state);

/* Validates size bytes received from an untrusted process. Returns -EPROTO for another version. */
int snapshot_accept(struct snapshot *snapshot, size_t size);

/* Formats into one of the text fields, and truncates what does not fit. */
#define SNAPSHOT_SAY(field, ...) snapshot_say(field, sizeof(field), __VA_ARGS__)
PRINTF(3) void snapshot_say(char *field, size_t size, const char *format, ...);
