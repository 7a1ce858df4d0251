/* highwater top */
#include "base/log.h"
#include "cli/options.h"

static int top_main(UNUSED const struct settings *settings, UNUSED char **words)
{
	return log_fail(-ENOSYS, "top is not built yet");
}

const struct subcommand subcommand_top = {
	.name = "top",
	.scope = SCOPE_TOP,
	.about = "Watch the running batches and the daemon.",
	.error_status = 255,
	.main = top_main,
};
