/* highwater simulate */
#include "simulate/simulate.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "runner/policy_config.h"
#include "cli/trace_file.h"

struct supply {
	struct profile *list; /* from a trace */
	FILE *file;
	const char *path;
	char *line;
	size_t line_size;
	uint64_t line_number;
};

static int simulate_next_listed(void *context, struct profile **profile)
{
	struct supply *supply = context;

	*profile = supply->list;
	if (!*profile)
		return -ENODATA;

	supply->list = (*profile)->next;
	return 0;
}

static int simulate_next_line(void *context, struct profile **profile)
{
	struct supply *supply = context;
	const char *problem;

	do {
		if (getline(&supply->line, &supply->line_size, supply->file) < 0)
			return feof(supply->file) ?
				       -ENODATA :
				       log_errno(last_error(), "cannot read %s", supply->path);
		supply->line_number++;
	} while (text_is_blank(text_skip_bom(supply->line)));

	problem = profile_parse(text_skip_bom(supply->line), profile);
	if (!problem)
		return 0;

	profile_free(*profile);
	return log_fail(-EINVAL, "%s:%" PRIu64 ": %s", supply->path, supply->line_number, problem);
}

static int simulate_open_trace(const struct settings *settings, struct supply *supply,
			       struct policy_config *config)
{
	struct trace_reader *reader = NULL;
	struct record header = { 0 };
	int err = trace_file_open(supply->path, &reader);

	if (!err && trace_reader_format(reader) == &daemon_trace_format)
		err = log_fail(
			-EINVAL,
			"%s is a trace of highwaterd, which has no jobs in it. Only replay reads those",
			supply->path);
	err = err ?: record_read(reader, &header);
	err = err ?: profile_extract(reader, &supply->list);
	*config = header.config;

	trace_reader_close(reader);
	if (settings->sensor.given) {
		config->has_brake = settings->sensor.number != SENSOR_POLL;
		config->stop_on_projection = !config->has_brake;
	}
	plan_override(settings, config);
	return err;
}

/* Only a budget that is a percentage depends on this host. */
static int simulate_open_profiles(const struct settings *settings, struct supply *supply,
				  struct policy_config *config)
{
	struct memory_reading host = { .available_bytes = UNITS_MAX_BYTES,
				       .total_bytes = UNITS_MAX_BYTES };
	int err = settings->budget.number ? 0 : plan_read_host(&host);

	if (err)
		return err;

	supply->file = strcmp(supply->path, "-") ? fopen(supply->path, "re") : stdin;
	if (!supply->file)
		return log_errno(last_error(), "cannot read %s", supply->path);

	*config = (struct policy_config){ .slots = settings->jobs.number,
					  .has_brake = settings->sensor.number != SENSOR_POLL };
	return plan_make(settings, &host, config);
}

static int simulate_print(const struct settings *settings, const struct summary *summary)
{
	AUTO_FREE char *line = summary_line(summary);

	if (settings->json.given)
		return summary_write_json(summary, stdout) ?
			       log_errno(last_error(), "cannot write to stdout") :
			       0;

	printf("%s\nno schedule could take less than %s\n", line ?: "",
	       DURATION(summary->bound_ns));
	return 0;
}

static int simulate_main(const struct settings *settings, char **words)
{
	bool traced = !settings->profiles.given;
	struct supply supply = { .path = traced ? words[0] : settings->profiles.text };
	struct policy_config config = { 0 };
	const struct simulation simulation = { .config = &config,
					       .next = traced ? simulate_next_listed :
								simulate_next_line,
					       .context = &supply,
					       .cap_bytes = settings->mem.number,
					       .history = settings->history.given };
	struct summary summary;
	struct profile *left;
	int err;

	if (!supply.path || words[traced])
		return log_fail(
			-EINVAL,
			"simulate takes one trace, or --profiles. Try 'highwater simulate --help'");

	err = (traced ? simulate_open_trace : simulate_open_profiles)(settings, &supply, &config);

	/* The budget may be that of a larger host. */
	config.available_bytes =
		MAX(config.available_bytes, config.budget_bytes + config.reserve_bytes + MIB);
	config.seed = 0;
	err = err ?: simulate_run(&simulation, &summary);

	while (!simulate_next_listed(&supply, &left))
		profile_free(left);
	if (supply.file)
		fclose(supply.file);
	free(supply.line);
	return err ?: simulate_print(settings, &summary);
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
