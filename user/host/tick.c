#include "host/tick.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/file.h"

/* One EPYC core was measured to fault in 58 MiB of huge pages in a tick of 4 ms. */
#define CPU_BYTES_PER_MS (16 * MIB)

/* This many cores at that rate use up the bandwidth of a large host's memory. */
#define MOST_CPUS 16

/* Attaching takes 0.3 ms for each hook. The rest is for getting a CPU on a busy host. */
#define ATTACH_MS 4

/* Loading takes about 60 ms, and jobs that have only just started keep few CPUs faulting. */
#define LOAD_MS 100
#define LOAD_CPUS 4

static uint64_t tick_resolution_ns(clockid_t clock)
{
	struct timespec resolution = { 0 };

	clock_getres(clock, &resolution);
	return clock_timespec_ns(resolution);
}

/*
 * Without high-resolution timers the tick is no hrtimer, and a nohz_full CPU stops its tick. The
 * tick finds the host's counters through the memory controller, which can be turned off at boot.
 */
static bool tick_is_of_use(void)
{
	char cpus[16] = "", boot[4 * KIB] = "";
	const char *disabled;

	file_read(AT_FDCWD, "/proc/cmdline", boot, sizeof(boot));
	disabled = strstr(boot, "cgroup_disable=");
	if (disabled && memmem(disabled, strcspn(disabled, " "), "memory", strlen("memory")))
		return false;

	file_read(AT_FDCWD, "/sys/devices/system/cpu/nohz_full", cpus, sizeof(cpus));
	return !isdigit((unsigned char)*cpus) && tick_resolution_ns(CLOCK_MONOTONIC) < MS_NS;
}

struct tick_limits tick_read_limits(void)
{
	uint64_t bytes_per_ms = (uint64_t)MIN(get_nprocs(), MOST_CPUS) * CPU_BYTES_PER_MS;
	uint64_t step_bytes = bytes_per_ms * tick_resolution_ns(CLOCK_MONOTONIC_COARSE) / MS_NS;

	if (!tick_is_of_use())
		return (struct tick_limits){ UINT64_MAX, UINT64_MAX, UINT64_MAX };

	return (struct tick_limits){ step_bytes, 2 * step_bytes + ATTACH_MS * bytes_per_ms,
				     LOAD_MS * MIN(bytes_per_ms, LOAD_CPUS * CPU_BYTES_PER_MS) };
}
