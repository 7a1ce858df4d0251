/*
 * What a runner or the daemon shows of itself at one moment. It is plain data, and crosses a socket
 * as it is, so any change to it must raise SNAPSHOT_VERSION. Its text is raw: a view escapes it.
 */
#pragma once

#include <stddef.h>

#include "base/util.h"

#define SNAPSHOT_VERSION 1

/* So many fit a socket's default buffer, so that one write which never waits is enough. */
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
	uint64_t usage_bytes, peak_bytes, projected_bytes, cap_bytes;
	int64_t rate_bytes_per_s;
	char name[112];
	char reason[160]; /* why it is not running */
};

struct snapshot_totals {
	uint64_t version;
	uint64_t is_daemon;
	uint64_t uptime_ns, poll_ns;
	/* For the daemon, usage is all that is not available, and the budget all but the reserve.
	 */
	uint64_t usage_bytes, projected_bytes, peak_bytes, budget_bytes, reserve_bytes;
	uint64_t pressure; /* in hundredths of a percent */
	uint64_t in_state[SNAPSHOT_STATES];
	uint64_t done, failed, too_big, stops;
	uint64_t cpu_ns, lost_cpu_ns;
	uint64_t events_dropped, processes_untracked;
	char sensor[8];
	char command[256];
	char hold[160]; /* why nothing starts, or why the daemon is on alert */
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

/* A blank job at the end of the list, or NULL if that is full. */
struct snapshot_job *snapshot_add(struct snapshot *snapshot);

const char *snapshot_state_name(uint64_t state);

/* Checks size bytes from a process that need not be trusted. -EPROTO if it is of another version.
 */
int snapshot_accept(struct snapshot *snapshot, size_t size);

/* Fills one of the text fields, and cuts what does not fit. */
#define SNAPSHOT_SAY(field, ...) snapshot_say(field, sizeof(field), __VA_ARGS__)
PRINTF(3) void snapshot_say(char *field, size_t size, const char *format, ...);
