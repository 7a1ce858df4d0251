/* highwater admit */
#include "engine/admit.h"

#include "cli/args.h"
#include "cli/options.h"
#include "cli/runner_options.h"

static int admit_main(const struct settings *settings, char **words)
{
	const struct admit_options options = { .policy = runner_options_policy(settings),
					       .limits = runner_options_limits(settings),
					       .request = runner_options_request(settings),
					       .wait = settings->wait.given };

	return args_expect_none("admit", words) ?: admit_run(&options);
}

const struct subcommand subcommand_admit = {
	.name = "admit",
	.scope = SCOPE_ADMIT,
	.about = "Say whether a job may start now, for other schedulers and scripts.\v"
		 "Exit status: 0 if it may, 1 with the reason if not, or 255 for an error.",
	.error_status = 255,
	.main = admit_main,
};
