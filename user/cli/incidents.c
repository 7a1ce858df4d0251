/* highwater incidents */
#include "base/log.h"
#include "cli/args.h"
#include "cli/options.h"
#include "daemon/state/incident_print.h"

static int incidents_main(const struct settings *settings, char **words)
{
	for_each_string(problem, &settings->daemon.skipped)
		log_error("%s", problem);

	return args_expect_none("incidents", words) ?:
		       incident_print_all(settings->daemon.state.text, settings->json.given);
}

const struct subcommand subcommand_incidents = {
	.name = "incidents",
	.scope = SCOPE_INCIDENTS,
	.about =
		"List what highwaterd or the kernel has stopped, and why.\v"
		"Root sees every incident, and other users those that stopped their own processes.",
	.error_status = 255,
	.main = incidents_main,
};
