/* highwater status */
#include "base/log.h"
#include "cli/options.h"

static int status_main(UNUSED const struct settings *settings, UNUSED char **words)
{
	return log_fail(-ENOSYS, "status is not built yet");
}

const struct subcommand subcommand_status = {
	.name = "status",
	.scope = SCOPE_STATUS,
	.about = "Show the running batches and the daemon.",
	.error_status = 255,
	.main = status_main,
};
