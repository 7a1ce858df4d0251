/*
 * Measures of a process's growth. Threads race on them, which loses one step at most.
 *
 * The pause tells whether the process has stopped growing. The burst decides whether it may be
 * braked. The rate is only shown to people.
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

/*
 * Returns how much of a change raises the process's net size: a server that takes and frees memory
 * for each request does not grow. No two requests are quite alike, so freeing earns an eighth more.
 */
static __always_inline __s64 growth_net_bytes(const struct hw_host *host, struct hw_task *entry,
					      __s64 bytes)
{
	__s64 freed_bytes = entry->freed_bytes - (bytes < 0 ? bytes + (bytes >> 3) : bytes);

	if (freed_bytes > 2 * host->margin_bytes)
		freed_bytes = 2 * host->margin_bytes;
	entry->freed_bytes = freed_bytes > 0 ? freed_bytes : 0;
	return freed_bytes < 0 ? -freed_bytes : 0;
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

/* Limits the wake-ups for what has no net amount to book. */
static __always_inline bool growth_may_wake(struct hw_host *host, __u64 times_per_poll,
					    __u64 now_ns)
{
	if (growth_since_ns(host->reclaim_ns, now_ns) < host->reclaim_interval_ns / times_per_poll)
		return false;

	host->reclaim_ns = now_ns;
	return true;
}

static __always_inline int growth_wake(enum cause cause)
{
	struct hw_host *host = host_get();

	if (host && growth_may_wake(host, 1, bpf_ktime_get_ns()))
		host_wake(host, cause);
	return 0;
}
