#include "engine/admit.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "engine/host_memory.h"
#include "engine/policy/pressure.h"
#include "host/psi.h"

struct admit {
	const struct admit_options *options;
	struct memory *memory;
	char *pressure_path;
	struct pressure_gate gate;
	struct refusal reason;
};

/* The caller of admit enforces the job's limits, so this checks only that they fit. */
static int admit_check_room(struct admit *admit, const struct memory_reading *host)
{
	const struct admit_options *options = admit->options;
	struct policy_config config = policy_config_compute(&options->policy, host);
	struct limit_rules rules;
	struct limits limits;

	limit_rules_make(&options->limits, host, ENFORCEABLE_ALL, &config, &rules);
	if (limits_resolve(&rules, &options->request, &limits, &admit->reason))
		return -EBUSY;
	if (!rules.mem.for_jobs_bytes)
		return refuse(&admit->reason, "only %s is available, and the reserve is %s",
			      SIZE(host->available_bytes), SIZE(config.reserve_bytes));
	return 0;
}

static int admit_check_pressure(struct admit *admit)
{
	struct pressure_reading reading = { .time_ns = clock_now_ns(),
					    .threshold = admit->options->policy.config.pressure,
					    .grace_ns =
						    admit->options->policy.config.pressure_grace_ns,
					    .idle = true };

	if (admit->pressure_path)
		psi_read(AT_FDCWD, admit->pressure_path, &reading.pressure);
	pressure_update(&admit->gate, &reading);
	if (!admit->gate.holding)
		return 0;

	if (admit->gate.escaped && admit->options->wait) {
		log_line(
			LOG_LEVEL_INFO,
			"memory pressure is still %g%% after %s (--pressure-grace): admitting anyway",
			(double)reading.pressure / 100, DURATION(reading.grace_ns));
		return 0;
	}
	return refuse(&admit->reason, "memory pressure is %g%% (--pressure %g)",
		      (double)reading.pressure / 100, (double)reading.threshold / 100);
}

/* Whether the request would be refused even on an empty host. If so, --wait does not wait. */
static bool admit_can_never_fit(struct admit *admit, struct memory_reading host)
{
	host.available_bytes = host.total_bytes;
	host.swap_free_bytes = host.swap_total_bytes;
	return admit_check_room(admit, &host);
}

static int admit_decide(struct admit *admit, struct memory_reading *host)
{
	const struct timespec poll = { .tv_nsec = 100 * MS_NS };
	bool waits = admit->options->wait && !admit_can_never_fit(admit, *host);

	for (bool logged = false; admit_check_room(admit, host) || admit_check_pressure(admit);
	     logged = true) {
		if (!logged)
			log_line(LOG_LEVEL_ERROR, "%s%s", waits ? "waiting: " : "",
				 admit->reason.text);
		if (!waits)
			return 1;

		nanosleep(&poll, NULL);
		memory_read(admit->memory, host);
	}
	return 0;
}

int admit_run(const struct admit_options *options)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	struct admit admit = { .options = options };
	struct memory_reading host;
	int result = host_memory_open(proc_fd, &admit.memory, &host);

	if (!result) {
		admit.pressure_path =
			host_memory_find_pressure(admit.memory, options->policy.config.pressure);
		result = admit_decide(&admit, &host);
	}
	free(admit.pressure_path);
	memory_close(admit.memory);
	return result;
}
