/*
 * Measures of a process's growth. Threads race on them, which loses one step at most.
 *
 * The streak is the growth that is going on. It has no fixed time scale: a leak of three days still
 * counts hours after its last step, and a start-up of two seconds is forgotten within a few. The
 * pause tells whether the process has stopped growing. The burst decides whether it may be braked.
 * The rate is only shown to people.
 */
#pragma once

#include "daemon/maps.h"

#define SECOND_NS 1000000000ULL
#define RATE_SPAN_NS (SECOND_NS / 10)

/* Growth of up to 4 MiB/s never makes a fast grower. */
#define BURST_DRAIN_BYTES_PER_US 4

/* After a longer wait than this, a step starts new growth and does not continue the old. */
#define MAX_PAUSE_NS (10 * SECOND_NS)

static __always_inline __u64 growth_since_ns(__u64 then_ns, __u64 now_ns)
{
	return now_ns > then_ns ? now_ns - then_ns : 0;
}

/* Returns 65536 while the streak keeps its pace. After that it falls with the idle time squared. */
static __always_inline __u64 growth_streak_weight(const struct hw_streak *streak, __u64 now_ns)
{
	__u64 idle_ns = growth_since_ns(streak->top_ns, now_ns);
	__u64 patience_ns = growth_since_ns(streak->began_ns, streak->top_ns) / 8;
	__u64 part;

	if (patience_ns < 2 * streak->gap_ns)
		patience_ns = 2 * streak->gap_ns;
	if (patience_ns < SECOND_NS)
		patience_ns = SECOND_NS;

	part = idle_ns > patience_ns ? patience_ns / (idle_ns >> 8) : 256;
	return part * part;
}

static __always_inline __s64 growth_streak_bytes(const struct hw_streak *streak, __u64 now_ns)
{
	return (__s64)((__u64)streak->bytes * growth_streak_weight(streak, now_ns) >> 16);
}

static __always_inline void growth_extend_streak(struct hw_streak *streak, __s64 bytes,
						 __u64 now_ns)
{
	bool lapsed = growth_streak_weight(streak, now_ns) < 1 << 16;

	if (bytes < 0) {
		streak->bytes = streak->bytes + bytes > 0 ? streak->bytes + bytes : 0;
		if (streak->bytes * 2 < streak->top_bytes)
			streak->top_bytes = streak->bytes;
		return;
	}

	/* Churn below the top must not keep an old streak alive. */
	if (!streak->bytes || (lapsed && streak->bytes + bytes <= streak->top_bytes))
		*streak = (struct hw_streak){ .began_ns = now_ns, .top_ns = now_ns };
	else if (lapsed)
		streak->top_bytes = streak->bytes = growth_streak_bytes(streak, now_ns);

	streak->bytes += bytes;
	if (streak->bytes <= streak->top_bytes)
		return;

	streak->top_bytes = streak->bytes;
	streak->gap_ns = growth_since_ns(streak->top_ns, now_ns);
	streak->top_ns = now_ns;
}

static __always_inline void growth_note_step(struct hw_task *entry, __u64 now_ns)
{
	__u64 waited_ns = growth_since_ns(entry->grew_ns, now_ns);
	__u64 faded_ns = entry->pause_ns - entry->pause_ns / 16;

	if (waited_ns > MAX_PAUSE_NS)
		entry->pause_ns = 0;
	else
		entry->pause_ns = waited_ns > faded_ns ? waited_ns : faded_ns;
	entry->grew_ns = now_ns;
}

static __always_inline void growth_add_burst(struct hw_task *entry, __s64 bytes, __u64 now_ns)
{
	__u64 drained_bytes =
		growth_since_ns(entry->burst_ns, now_ns) / 1000 * BURST_DRAIN_BYTES_PER_US;
	__s64 left_bytes = entry->burst_bytes - (__s64)drained_bytes;

	bytes += left_bytes > 0 ? left_bytes : 0;

	/* With this cap, a process that has levelled off soon stops counting as fast. */
	entry->burst_bytes = bytes < 2 * fast_grower_bytes ? bytes : 2 * fast_grower_bytes;
	entry->burst_ns = now_ns;
}

static __always_inline void growth_add_rate(struct hw_task *entry, __s64 bytes, __u64 now_ns)
{
	__u64 span_ns = growth_since_ns(entry->rate_ns, now_ns);

	bytes += entry->rate_span_bytes;
	entry->rate_span_bytes = bytes;
	if (span_ns < RATE_SPAN_NS)
		return;

	entry->rate_bytes_per_s = rss_rate_bytes_per_s(bytes, span_ns);
	entry->rate_span_bytes = 0;
	entry->rate_ns = now_ns;
}

/* For what has no amount to book. It wakes the daemon at most times_per_poll times in a poll. */
static __always_inline int growth_wake(enum cause cause, __u64 times_per_poll)
{
	struct hw_host *host = host_get();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!host ||
	    growth_since_ns(host->reclaim_ns, now_ns) < host->reclaim_interval_ns / times_per_poll)
		return 0;

	host->reclaim_ns = now_ns;
	host_wake(host, cause);
	return 0;
}
