/* Recognises the processes that supervise a highwater runner's jobs. */
#pragma once

#include "daemon/task.h"

#define ANCESTORS_MAX 32

/* SIGKILL and SIGSTOP cannot be blocked, and glibc never blocks its own two signals, 32 and 33. */
#define BLOCKABLE_SIGNALS (~(1ULL << 8 | 1ULL << 18 | 3ULL << 31))

/* glibc's SIGRTMIN, which is EVICTION_SIGNAL of host/eviction.h. */
#define EVICTION_MASK (1ULL << 33)

struct signal_struct___reaper {
	unsigned int is_child_subreaper : 1;
} __attribute__((preserve_access_index));

struct task_struct___reaper {
	sigset_t real_blocked;
} __attribute__((preserve_access_index));

static __always_inline bool reaper_is_subreaper(const struct task_struct *task)
{
	const struct signal_struct___reaper *signal = (void *)BPF_CORE_READ(task, signal);

	return BPF_CORE_READ_BITFIELD_PROBED(signal, is_child_subreaper);
}

/* While a thread waits in sigwaitinfo(), its own mask is in real_blocked. */
static __always_inline bool reaper_blocks(const struct task_struct *task, __u64 signals)
{
	const struct task_struct___reaper *waiter = (const void *)task;

	return !(signals & ~(BPF_CORE_READ(task, blocked.sig[0]) |
			     BPF_CORE_READ(waiter, real_blocked.sig[0])));
}

static __always_inline bool reaper_is_supervising(const struct task_struct *task)
{
	return reaper_blocks(task, BLOCKABLE_SIGNALS) && reaper_is_subreaper(task);
}

static __always_inline bool reaper_is_client(const struct task_struct *task)
{
	return reaper_is_subreaper(task) && !reaper_blocks(task, EVICTION_MASK);
}

/*
 * A runner's commands lie below a subreaper that blocks every signal. The parent of that is a
 * runner or its keeper, which both block the eviction signal, or else it is the client of a build's
 * step. A step is known by its client. User space checks that a runner stands behind the result.
 */
static __always_inline __u32 reaper_find(const struct hw_host *host, const struct task_struct *task)
{
	const struct task_struct *next = BPF_CORE_READ(task, real_parent);

	/* A reaper is no job of the keeper above it. */
	if (reaper_is_supervising(task))
		next = BPF_CORE_READ(next, real_parent);

	/* Linux 6.1 rejects a loop that the compiler enters in the middle, so keep it plain. */
	for (int depth = 0; depth < ANCESTORS_MAX && BPF_CORE_READ(next, tgid) > 1; depth++) {
		const struct task_struct *parent = BPF_CORE_READ(next, real_parent);

		if (reaper_is_supervising(next))
			return task_pid(host, reaper_is_client(parent) ? parent : next);
		next = parent;
	}
	return 0;
}
