/*
 * A made-up host of 1000 MiB with a reserve of 100, for the daemon's policy. It plays the sensor
 * and the kill path, and uses the real growth tracker and history. Sizes are MiB, and times ms.
 */
#pragma once

#include "daemon/policy/forecasts.h"
#include "daemon/policy/growth.h"
#include "daemon/policy/holdings.h"
#include "daemon/policy/lines.h"
#include "test.h"

#define FAKE_MAX_PROCESSES 400
#define FAKE_MAX_CGROUPS 64
#define FAKE_MAX_FILES 8

struct fake_process {
	struct process_record record; /* a test may set its flags */
	uint64_t started_ns, grew_ns;
	bool is_alive, was_stopped;
};

struct fake_host {
	struct daemon_policy policy;
	struct room room;
	uint64_t now_ns, grown_bytes;
	bool victims_linger; /* they ignore signals, and left_bytes is their usage */
	uint64_t left_bytes;
	struct signal_outcome outcome; /* of every signal */
	uint64_t counts[DAEMON_ACTION_KINDS], warnings;
	struct daemon_action last[DAEMON_ACTION_KINDS];
	struct unit_forecast last_warning;

	size_t cgroup_count, process_count;
	struct cgroup_record cgroups[FAKE_MAX_CGROUPS];
	struct fake_process processes[FAKE_MAX_PROCESSES];

	/* Each `holder` is an index of processes[]. */
	size_t file_count;
	struct holding files[FAKE_MAX_FILES];

	struct scan scan;
	struct holdings holdings;
	struct growth_tracker growth;
	struct history history;
	struct forecasts forecasts;
	uint64_t scanned_ns, scanned_bytes;
};

/* The result is valid until the next call. */
struct fake_host *fake_host_new(uint64_t available_mib);

/* Returns the cgroup with this path, and makes it and its ancestors if they do not exist. */
struct cgroup_record *fake_cgroup(struct fake_host *host, const char *path);

/* Adds a process whose memory is long since part of the host's usage. parent may be NULL. */
struct fake_process *fake_start(struct fake_host *host, const char *cgroup, const char *name,
				const struct fake_process *parent, double mib);
void fake_exit(struct fake_host *host, struct fake_process *process);

/* mib may be negative. */
void fake_grow(struct fake_host *host, struct fake_process *process, double mib);
void fake_write_shmem(struct fake_host *host, struct fake_process *process, double mib);

/* The process holds nameless shmem open. writer is the cgroup of another process, or NULL. */
struct holding *fake_hold(struct fake_host *host, const struct fake_process *process, uint64_t id,
			  const char *writer);

/* Fills sockets in a cgroup. sender is the process that allocates for that, or NULL. */
void fake_fill_sockets(struct fake_host *host, const char *cgroup, struct fake_process *sender,
		       double mib);

void fake_see(struct fake_host *host, struct daemon_observation seen);

/* One round, after which that much time passes. */
void fake_wake(struct fake_host *host, uint64_t then_ms);

/* A round every 100 ms. */
void fake_wait(struct fake_host *host, uint64_t ms);

/* Grows the process by mib in each round of 20 ms, until a stop. Returns the victim. */
struct candidate fake_run_away(struct fake_host *host, struct fake_process *process, double mib);

/* Loses all but the history, and with keeps_history false that too. */
void fake_restart_daemon(struct fake_host *host, bool keeps_history);
