#include "cli/runner_options.h"

#include "base/text.h"
#include "batch/input/manifest.h"
#include "batch/input/shell.h"
#include "cli/values.h"

/* Copies each setting that maps directly to a field. Defaults are copied only with_defaults. */
static void runner_options_copy(const struct settings *settings, struct policy_config *config,
				bool with_defaults)
{
	const struct {
		const struct value *value;
		uint64_t *field;
	} numbers[] = {
		{ &settings->jobs, &config->slots },
		{ &settings->budget, &config->budget_bytes },
		{ &settings->reserve, &config->reserve_bytes },
		{ &settings->margin, &config->margin_bytes },
		{ &settings->grow, &config->grow_percent },
		{ &settings->pressure, &config->pressure },
		{ &settings->max_args, &config->chunk_items },
		{ &settings->retries, &config->tries },
		{ &settings->timeout, &config->timeout_ns },
		{ &settings->poll, &config->poll_ns },
		{ &settings->grace, &config->grace_ns },
		{ &settings->max_stops, &config->max_stops },
		{ &settings->max_wait, &config->max_wait_ns },
		{ &settings->pressure_grace, &config->pressure_grace_ns },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (numbers[i].value->given || with_defaults)
			*numbers[i].field = numbers[i].value->number;
	}

	config->budget_given |= settings->budget.given;
	if (settings->stop_on.given)
		config->stop_on_projection = settings->stop_on.number == STOP_ON_PROJECTION;
}

void runner_options_override(const struct settings *settings, struct policy_config *config)
{
	runner_options_copy(settings, config, false);
	if (settings->page_out.given)
		config->page_out_bytes_per_s =
			settings->page_out.number == PAGE_OUT_OFF ? 0 : POLICY_PAGE_OUT_BYTES_PER_S;
	if (settings->budget.given)
		config->budget_part = 0;
	if (settings->budget.given && !settings->budget.number)
		config->budget_bytes =
			policy_config_percent_bytes(config, settings->budget.percent);
}

static struct resource_options runner_options_resource(const struct section *section)
{
	return (struct resource_options){
		.reserve = { section->reserve_amount.number, section->reserve_percent.percent },
		.default_bytes = section->fallback.number,
		.has_default = section->fallback.given,
		.enforce_default = section->enforce_default.number,
		.exclusive_ignores_default = section->exclhost_ignore_default.number,
	};
}

struct policy_options runner_options_policy(const struct settings *settings)
{
	const struct section *memory = &settings->memory;
	struct policy_options options = {
		.budget_percent = settings->budget.percent,
		.reserve = runner_options_resource(memory).reserve,
		.reserve_given = settings->reserve.given || memory->reserve_amount.given ||
				 memory->reserve_percent.given,
		.stop_on_given = settings->stop_on.given,
		.cap_bytes = settings->mem.number	   ?:
				     settings->vmem.number ?:
							     memory->fallback.number,
	};

	/* --reserve overrides both keys of [memory]. */
	if (settings->reserve.given)
		options.reserve =
			(struct reserve_options){ .amount_bytes = settings->reserve.number };
	runner_options_copy(settings, &options.config, true);
	return options;
}

struct limit_options runner_options_limits(const struct settings *settings)
{
	return (struct limit_options){
		.mem = runner_options_resource(&settings->memory),
		.swap = runner_options_resource(&settings->memsw),
		.hugetlb = runner_options_resource(&settings->huge),
		.pages_out = settings->page_out.number != PAGE_OUT_OFF,
		.admits_swap = settings->manage_cgswap.number,
		.manages_address_space = settings->manage_rlimit_as.number,
		.fences = settings->mem_fences.number,
	};
}

static bool runner_options_need_cgroups(const struct settings *settings)
{
	return settings->swap.given || settings->vmem.given || settings->hugetlb.given ||
	       settings->memsw.fallback.given || settings->huge.fallback.given ||
	       settings->mem_fences.number ||
	       (settings->manifest.given && manifest_may_need_cgroups(settings->manifest.text));
}

struct setup_options runner_options_setup(const struct settings *settings)
{
	return (struct setup_options){
		.policy = runner_options_policy(settings),
		.limits = runner_options_limits(settings),
		.manner = RUNNER_USUAL_MANNER,
		.cpus = value_usable_cpus(),
		.sensor = (enum sensor_kind)settings->sensor.number,
		.cgroups = (enum cgroups_use)settings->cgroups.number,
		.needs_cgroups = runner_options_need_cgroups(settings),
		.poll_fixed = settings->poll.given,
		.quiet = settings->quiet.given,
		.verbose = settings->verbose.given,
		.user = settings->user.text,
		.summary_path = settings->summary.text,
		.record_path = settings->record.text,
		.metrics_path = settings->metrics.text,
	};
}

static struct amount runner_options_amount(const struct value *value)
{
	return (struct amount){ .bytes = value->number, .asked = value->given };
}

struct request runner_options_request(const struct settings *settings)
{
	return (struct request){ .mem = runner_options_amount(&settings->mem),
				 .vmem = runner_options_amount(&settings->vmem),
				 .swap = runner_options_amount(&settings->swap),
				 .pvmem = runner_options_amount(&settings->pvmem),
				 .hugetlb = runner_options_amount(&settings->hugetlb),
				 .exclusive = settings->exclusive.given };
}

char *runner_options_failures_command(const struct settings *settings)
{
	AUTO_FREE char *folder = shell_quote(settings->state.text);

	return settings->state.given ? text_format("highwater failures --state %s", folder ?: "") :
				       strdup("highwater failures");
}
