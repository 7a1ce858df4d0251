/* highwater status */
#include "cli/args.h"
#include "cli/options.h"
#include "status/print.h"

static int status_main(const struct settings *settings, char **words)
{
	return args_expect_none("status", words) ?: status_print(settings->json.given);
}

const struct subcommand subcommand_status = {
	.name = "status",
	.scope = SCOPE_STATUS,
	.about = "Show the running batches and the daemon.\v"
		 "Root sees every runner, and other users their own.",
	.error_status = 255,
	.main = status_main,
};
