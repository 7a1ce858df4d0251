/* highwater admit */
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "runner/limit_rules.h"
#include "cli/options.h"
#include "runner/policy_config.h"
#include "cli/args.h"
#include "host/psi.h"
#include "runner/policy/pressure.h"

struct admit {
	const struct settings *settings;
	struct memory *memory;
	char *pressure_path;
	struct pressure_gate gate;
	struct refusal reason;
};

/* Whoever starts the job enforces its limits. Here they only have to fit. */
static int admit_check_room(struct admit *admit, const struct memory_reading *host)
{
	const struct settings *settings = admit->settings;
	struct request request = rules_request(settings);
	struct policy_config config = { 0 };
	struct limit_rules rules;
	struct limits limits;

	plan_fill(settings, host, &config);
	rules_make(settings, host, ENFORCEABLE_ALL, &config, &rules);
	if (limits_resolve(&rules, &request, &limits, &admit->reason))
		return -EBUSY;
	if (!rules.mem.for_jobs_bytes)
		return refuse(&admit->reason, "only %s is available, and the reserve is %s",
			      SIZE(host->available_bytes), SIZE(config.reserve_bytes));
	return 0;
}

static int admit_check_pressure(struct admit *admit)
{
	struct pressure_reading reading = { .time_ns = clock_now_ns(),
					    .threshold = admit->settings->pressure.number,
					    .grace_ns = admit->settings->pressure_grace.number,
					    .idle = true };

	if (admit->pressure_path)
		psi_read(AT_FDCWD, admit->pressure_path, &reading.pressure);
	pressure_update(&admit->gate, &reading);
	if (!admit->gate.holding)
		return 0;

	if (admit->gate.escaped && admit->settings->wait.given) {
		log_line(
			LOG_LEVEL_INFO,
			"memory pressure is still %g%% after %s (--pressure-grace): admitting anyway",
			(double)reading.pressure / 100, DURATION(reading.grace_ns));
		return 0;
	}
	return refuse(&admit->reason, "memory pressure is %g%% (--pressure %g)",
		      (double)reading.pressure / 100, (double)reading.threshold / 100);
}

/* A request that would not fit even on an empty host is not worth waiting for. */
static bool admit_is_hopeless(struct admit *admit, struct memory_reading host)
{
	host.available_bytes = host.total_bytes;
	host.swap_free_bytes = host.swap_total_bytes;
	return admit_check_room(admit, &host);
}

static int admit_decide(struct admit *admit, struct memory_reading *host)
{
	const struct timespec poll = { .tv_nsec = 100 * MS_NS };
	bool waits = admit->settings->wait.given && !admit_is_hopeless(admit, *host);

	for (bool told = false; admit_check_room(admit, host) || admit_check_pressure(admit);
	     told = true) {
		if (!told)
			log_line(LOG_LEVEL_ERROR, "%s%s", waits ? "waiting: " : "",
				 admit->reason.text);
		if (!waits)
			return 1;

		nanosleep(&poll, NULL);
		memory_read(admit->memory, host);
	}
	return 0;
}

static int admit_main(const struct settings *settings, char **words)
{
	AUTO_CLOSE int proc_fd = file_open_folder_fd(AT_FDCWD, "/proc");
	struct admit admit = { .settings = settings };
	struct memory_reading host;
	int result = words_refuse("admit", words) ?: plan_open_host(proc_fd, &admit.memory, &host);

	if (!result) {
		admit.pressure_path = plan_find_pressure(settings, admit.memory);
		result = admit_decide(&admit, &host);
	}
	free(admit.pressure_path);
	memory_close(admit.memory);
	return result;
}

const struct subcommand subcommand_admit = {
	.name = "admit",
	.scope = SCOPE_ADMIT,
	.about = "Say whether a job may start now, for other schedulers and scripts.\v"
		 "Exit status: 0 if it may, 1 with the reason if not, or 255 for an error.",
	.error_status = 255,
	.main = admit_main,
};
