/* highwater report */
#include "base/log.h"
#include "cli/options.h"

static int report_main(UNUSED const struct settings *settings, UNUSED char **words)
{
	return log_fail(-ENOSYS, "report is not built yet");
}

const struct subcommand subcommand_report = {
	.name = "report",
	.scope = SCOPE_REPORT,
	.about = "Show what a batch did, and what would make it faster.",
	.error_status = 255,
	.main = report_main,
};
