/* The daemon's side of the brake: owns the parking thread, and releases what the brake holds. */
#pragma once

#include "brake/parking.h"
#include "daemon/policy/records.h"
#include "daemon/sensor/paused.h"

struct daemon_brake {
	const struct daemon_bpf *bpf;
	struct parking *parking;
	struct resumer resumer;
	uint64_t parks;		 /* written by the parking thread */
	uint64_t released_parks; /* the value of parks at the last release */
	pid_t disturbed_pid;	 /* the latest that is not logged yet, or 0 */

	uint64_t tallied_ns, paused_ns; /* the last tally, and the time of all pauses until then */
	struct pause_list pauses;	/* the caller empties it */
};

/* From here on, SIGCHLD belongs to the parking thread. */
int daemon_brake_open(struct daemon_brake *brake, const struct daemon_bpf *bpf, int proc_fd);
void daemon_brake_close(struct daemon_brake *brake);

uint64_t daemon_brake_parks(const struct daemon_brake *brake);

/* Call after news from the parking thread. Logs a process whose system call was cut short. */
void daemon_brake_log_disturbed(struct daemon_brake *brake);

/* Adds the time since the last call to paused_ns and pauses. Call it before a single release. */
void daemon_brake_tally(struct daemon_brake *brake);

/* Parks all of a process in another group, where no release of the brake reaches it. */
void daemon_brake_hand_over(struct daemon_brake *brake, const struct process *process,
			    uint32_t group);

void daemon_brake_release(struct daemon_brake *brake, pid_t pid);
void daemon_brake_release_all(struct daemon_brake *brake);

/*
 * Call after each round in which nothing should stay paused. It releases threads that were parked
 * just after their release, and resumes parents that have stopped themselves late.
 */
void daemon_brake_release_late(struct daemon_brake *brake);
