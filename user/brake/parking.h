/*
 * The brake that a job cannot see. To park a thread is to stop it with PTRACE_SEIZE and
 * PTRACE_INTERRUPT. Its parent gets no signal and no status, its sibling threads run on, and the
 * kernel releases it by itself if highwater dies. A system call that this cuts short is finished at
 * the release.
 *
 * A thread of its own does the parking, because ptrace ties each tracee to the thread that seized
 * it. That thread reads BPF's requests itself, runs at real-time priority where it may, allocates
 * nothing and shares no lock. So whatever holds up the event loop delays no parking.
 */
#pragma once

#include <linux/types.h>
#include <sys/types.h>
#include <sys/user.h>

#include "brake/patience.h"

enum parking_event {
	PARKING_PARKED,	 /* the thread stays parked until its group is released */
	PARKING_SKIPPED, /* the thread is asleep, suspended, in exec or gone */
	PARKING_REFUSED, /* the thread has another tracer, or tracing it is not allowed */
	/*
	 * The parked thread has sibling threads or children. Those can notice in two rare ways:
	 * they cannot trace it, and an ignored signal for it, such as SIGCHLD, interrupts a
	 * sibling.
	 */
	PARKING_HAS_RELATIVES,
	PARKING_DISTURBED, /* a call is cut beyond repair, or a setuid exec is cancelled */
};

struct parking_target {
	pid_t pid, thread;
	uint32_t group;
	bool even_if_asleep;
};

struct parked_registers {
	pid_t thread; /* 0 if no thread could be read */
	struct user_regs_struct registers;
};

struct parking_config {
	int proc_fd;
	int ring_fd;	   /* the BPF map hw_parks, or -1 */
	__s64 *late_bytes; /* cleared after each request: see bpf/common/brake.h */
	/* Runs on the parking thread, so it must not block. parking_news_fd() fires next. */
	void (*report)(void *context, enum parking_event event,
		       const struct parking_target *target);
	void *context;
};

struct parking;

/*
 * Starts the thread. From here on the caller has SIGCHLD blocked, and may neither read that signal
 * nor wait for "any child": both belong to the parking thread. The config's descriptors are
 * borrowed.
 */
int parking_open(const struct parking_config *config, struct parking **parking);

/* Releases every thread. parking may be NULL. */
void parking_close(struct parking *parking);

/* Why every request will be refused on this host, or NULL. */
const char *parking_obstacle(const struct parking *parking);

/* An eventfd that is signalled after reports. Every PARKING_PARKED needs a release after it. */
int parking_news_fd(const struct parking *parking);

/*
 * Parks every thread of a suspended process, and returns when they are seized. Call it before
 * SIGCONT and release the process afterwards: the calls that SIGSTOP has cut are then finished.
 */
void parking_hold_process(struct parking *parking, pid_t pid, uint32_t group);

/*
 * Reads a thread that was parked for its growth: one of the target's process, or with pid 0 of its
 * group. It waits for a thread that has yet to stop.
 */
struct parked_registers parking_read_registers(struct parking *parking,
					       struct parking_target target,
					       struct patience *patience);

/* These queue a command for the parking thread, and return at once. Commands keep their order. */
void parking_park(struct parking *parking, const struct parking_target *target);
void parking_regroup_process(struct parking *parking, pid_t pid, uint32_t group);
void parking_release_group(struct parking *parking, uint32_t group);
void parking_release_process(struct parking *parking, pid_t pid);
