/* highwater replay */
#include "engine/replay.h"

#include "base/log.h"
#include "cli/options.h"
#include "cli/runner_options.h"
#include "cli/trace_file.h"
#include "daemon/replay.h"

static const uint64_t *replay_given(const struct value *value)
{
	return value->given ? &value->number : NULL;
}

static int replay_daemon(const struct settings *settings, struct trace_reader *reader)
{
	const struct daemon_replay_changes changes = { .reserve_bytes =
							       replay_given(&settings->reserve),
						       .margin_bytes =
							       replay_given(&settings->margin),
						       .poll_ns = replay_given(&settings->poll),
						       .grace_ns = replay_given(&settings->grace) };

	struct daemon_record header;

	if (settings->jobs.given || settings->budget.given || settings->grow.given ||
	    settings->stop_on.given || settings->page_out.given || settings->max_stops.given ||
	    settings->max_wait.given || settings->pressure.given || settings->pressure_grace.given)
		return log_fail(
			-EINVAL,
			"a trace of highwaterd takes only --reserve, --margin, --poll and --grace");

	return daemon_record_read(reader, &header) ?:
		       daemon_replay_run(reader, &header, &changes, settings->check.given);
}

static int replay_runner(const struct settings *settings, struct trace_reader *reader)
{
	struct record header;
	int err = record_read(reader, &header);

	if (err)
		return err;

	runner_options_override(settings, &header.config);
	return replay_run(reader, &header.config, settings->check.given);
}

static int replay_main(const struct settings *settings, char **words)
{
	struct trace_reader *reader = NULL;
	int result;

	if (!words[0] || words[1])
		return log_fail(-EINVAL, "replay takes one trace. Try 'highwater replay --help'");

	result = trace_file_open(words[0], &reader);
	if (!result && trace_reader_format(reader) == &daemon_trace_format)
		result = replay_daemon(settings, reader);
	else if (!result)
		result = replay_runner(settings, reader);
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
