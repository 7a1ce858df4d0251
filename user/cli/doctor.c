/* highwater doctor */
#include "doctor/doctor.h"

#include "cli/args.h"
#include "cli/config.h"
#include "cli/options.h"
#include "cli/runner_options.h"

static int doctor_main(const struct settings *settings, char **words)
{
	const struct policy_options options = runner_options_policy(settings);
	const struct checked_file file = { .path = settings->config.text ?: CONFIG_DEFAULT_PATH,
					   .skipped = &settings->daemon.skipped,
					   .rules = &settings->daemon.cgroup_rules };

	return args_expect_none("doctor", words) ?:
						   doctor_run(&options, &file, settings->json.given);
}

const struct subcommand subcommand_doctor = {
	.name = "doctor",
	.scope = SCOPE_DOCTOR,
	.about =
		"Check what highwater can do on this host.\v"
		"Exit status: 0 if the brake works, there is room for jobs and the configuration file "
		"has no bad line, 1 if not, or 255 for an error.",
	.error_status = 255,
	.main = doctor_main,
};
