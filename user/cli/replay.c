/* highwater replay */
#include "trace/replay.h"

#include "base/log.h"
#include "cli/options.h"
#include "cli/plan.h"

static int replay_main(const struct settings *settings, char **words)
{
	struct trace_reader *reader = NULL;
	struct policy_config config;
	int result;

	if (!words[0] || words[1])
		return log_fail(-EINVAL, "replay takes one trace. Try 'highwater replay --help'");

	result = trace_reader_open(words[0], &reader, &config);
	if (!result) {
		plan_override(settings, &config);
		result = replay_run(reader, &config, settings->check.given);
	}
	trace_reader_close(reader);
	return result;
}

const struct subcommand subcommand_replay = {
	.name = "replay",
	.scope = SCOPE_REPLAY,
	.usage = "TRACE",
	.about = "Print what the policy decides on a trace from --record. Options replace the "
		 "recorded settings.\v"
		 "Exit status: 0, 1 if --check finds a difference, or 255 for an error.",
	.error_status = 255,
	.main = replay_main,
};
