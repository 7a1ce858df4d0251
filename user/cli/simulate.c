/* highwater simulate */
#include "simulate/simulate.h"

#include "base/log.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/runner_options.h"
#include "cli/trace_file.h"
#include "engine/host_memory.h"
#include "simulate/source.h"

static int simulate_open_trace(const struct settings *settings, const char *path,
			       struct profile_source *source, struct policy_config *config)
{
	struct trace_reader *reader = NULL;
	int err = trace_file_open(path, &reader);

	if (!err && trace_reader_format(reader) == &daemon_trace_format)
		err = log_fail(
			-EINVAL,
			"%s is a trace of highwaterd, which has no jobs in it. Only replay reads those",
			path);
	err = err ?: profile_source_read_trace(source, reader, config);
	trace_reader_close(reader);

	if (settings->sensor.given) {
		config->has_brake = settings->sensor.number != SENSOR_POLL;
		config->stop_on_projection = !config->has_brake;
	}
	runner_options_override(settings, config);
	return err;
}

/* The host's memory is read only if the budget is a percentage. */
static int simulate_open_profiles(const struct settings *settings, struct profile_source *source,
				  struct policy_config *config)
{
	struct policy_options options = runner_options_policy(settings);
	struct memory_reading host = { .available_bytes = UNITS_MAX_BYTES,
				       .total_bytes = UNITS_MAX_BYTES };
	int err = settings->budget.number ? 0 : host_memory_read_once(&host);

	err = err ?: profile_source_open_file(source, settings->profiles.text);
	if (err)
		return err;

	options.config.has_brake = settings->sensor.number != SENSOR_POLL;
	*config = policy_config_compute(&options, &host);
	return policy_config_check_room(config);
}

static int simulate_print(const struct settings *settings, const struct summary *summary)
{
	AUTO_FREE char *line = summary_line(summary);

	if (settings->json.given)
		return summary_write_json(summary, -1, stdout) ?
			       log_errno(last_error(), "cannot write to stdout") :
			       0;

	printf("%s\nno schedule could take less than %s\n", line ?: "",
	       DURATION(summary->bound_ns));
	return 0;
}

static int simulate_main(const struct settings *settings, char **words)
{
	CLEANUP(profile_source_close) struct profile_source source = { 0 };
	bool from_trace = !settings->profiles.given;
	struct policy_config config = { 0 };
	const struct simulation simulation = { .config = &config,
					       .next = profile_source_next,
					       .context = &source,
					       .cap_bytes = settings->mem.number,
					       .runs = settings->runs.number,
					       .history = settings->history.given };
	struct summary summary;
	int err;

	if (from_trace ? !words[0] || words[1] : words[0] != NULL)
		return log_fail(
			-EINVAL,
			"simulate takes one trace, or --profiles. Try 'highwater simulate --help'");

	if (settings->runs.number > SHARES_MAX_RUNS)
		return log_fail(-EINVAL, "--runs: at most %d runs can share a room",
				SHARES_MAX_RUNS);

	err = from_trace ? simulate_open_trace(settings, words[0], &source, &config) :
			   simulate_open_profiles(settings, &source, &config);
	if (err)
		return err;

	/* The user may be simulating a larger host, so make sure that the budget fits. */
	config.available_bytes =
		MAX(config.available_bytes, config.budget_bytes + config.reserve_bytes + MIB);
	if (settings->runs.given)
		config.available_bytes = config.budget_bytes + config.reserve_bytes;
	config.seed = config.budget_part = 0;
	return simulate_run(&simulation, &summary) ?: simulate_print(settings, &summary);
}

const struct subcommand subcommand_simulate = {
	.name = "simulate",
	.scope = SCOPE_SIMULATE,
	.usage = "TRACE\n--profiles FILE",
	.about =
		"Work out how a batch would go with other settings, without running it.\v"
		"A trace brings its own settings, which options replace. A profile is a line such as "
		"{\"name\": \"a\", \"step_ms\": 2000, \"bytes\": [1000000, 5000000]}.",
	.error_status = 255,
	.main = simulate_main,
};
