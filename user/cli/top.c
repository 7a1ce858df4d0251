/* highwater top */
#include "top/top.h"

#include "cli/args.h"
#include "cli/options.h"

static int top_main(UNUSED const struct settings *settings, char **words)
{
	return args_expect_none("top", words) ?: top_run();
}

const struct subcommand subcommand_top = {
	.name = "top",
	.scope = SCOPE_TOP,
	.about = "Watch the running batches and the daemon.\v"
		 "It shows what status does, every second. The arrow and page keys scroll, and q "
		 "quits. NO_COLOR turns colour off.",
	.error_status = 255,
	.main = top_main,
};
