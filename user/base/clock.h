/* Clocks, in nanoseconds. The policy may not include this. */
#pragma once

#include <sys/time.h>
#include <time.h>

#include "base/util.h"

static inline uint64_t clock_timespec_ns(struct timespec time)
{
	return (uint64_t)MAX(time.tv_sec, 0) * SECOND_NS + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return clock_timespec_ns(now);
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static inline uint64_t clock_timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_usec * US_NS;
}
